# String formats. A list holds many samples, so one answer shows which of them fail.
definitions:
  - kind: Widget
    schema:
      type: object
      properties:
        bsonobjectid: {type: array, items: {type: string, format: bsonobjectid}}
        byte: {type: array, items: {type: string, format: byte}}
        cidr: {type: array, items: {type: string, format: cidr}}
        creditcard: {type: array, items: {type: string, format: creditcard}}
        date: {type: array, items: {type: string, format: date}}
        date-time: {type: array, items: {type: string, format: date-time}}
        duration: {type: array, items: {type: string, format: duration}}
        email: {type: array, items: {type: string, format: email}}
        hexcolor: {type: array, items: {type: string, format: hexcolor}}
        hostname: {type: array, items: {type: string, format: hostname}}
        ipv4: {type: array, items: {type: string, format: ipv4}}
        ipv6: {type: array, items: {type: string, format: ipv6}}
        isbn: {type: array, items: {type: string, format: isbn}}
        isbn10: {type: array, items: {type: string, format: isbn10}}
        isbn13: {type: array, items: {type: string, format: isbn13}}
        k8s-short-name: {type: array, items: {type: string, format: k8s-short-name}}
        k8s-long-name: {type: array, items: {type: string, format: k8s-long-name}}
        mac: {type: array, items: {type: string, format: mac}}
        password: {type: array, items: {type: string, format: password}}
        rgbcolor: {type: array, items: {type: string, format: rgbcolor}}
        ssn: {type: array, items: {type: string, format: ssn}}
        uri: {type: array, items: {type: string, format: uri}}
        uuid: {type: array, items: {type: string, format: uuid}}
        uuid3: {type: array, items: {type: string, format: uuid3}}
        uuid4: {type: array, items: {type: string, format: uuid4}}
        uuid5: {type: array, items: {type: string, format: uuid5}}
        date--time: {type: array, items: {type: string, format: date--time}}
        IPv4: {type: array, items: {type: string, format: IPv4}}
cases:
  the format bsonobjectid:
    - post: $widgets
      quiet: true
      body:
        bsonobjectid: ["507f1f77bcf86cd799439011", "507F1F77BCF86CD799439011", "507f1f77bcf86cd79943901",
          "507f1f77bcf86cd79943901g", ""]
  the format byte:
    - post: $widgets
      quiet: true
      body:
        byte: ["YQ==", "YWI=", "YWJj", "YR==", "YQ", "YQ=", "Y===", "====", "a-_b", "YQ==\n", ""]
  the format cidr:
    - post: $widgets
      quiet: true
      body:
        cidr: ["10.0.0.0/8", "10.0.0.1/32", "10.0.0.0/33", "010.0.0.0/08", "10.0.0.0", "10.0.0.0/+8", "10.0.0/8",
          "::/0", "2001:db8::/128", "2001:db8::/129", "::ffff:1.2.3.4/100", "fe80::1%eth0/64", "00001::/16"]
  the format creditcard:
    - post: $widgets
      quiet: true
      body:
        creditcard: ["4111111111111111", "4111-1111 1111x1111", "4111111111111112", "378282246310005", "5555555555554444",
          "6011111111111117", "30569309025904", "3530111333300000", "2223003122003222", "0000000000000000", ""]
  the format date:
    - post: $widgets
      quiet: true
      body:
        date: ["2024-02-29", "2023-02-29", "0000-01-01", "2024-1-01", "2024-13-01", "2024-04-31", "20240101",
          "2024-01-01T00:00:00Z", "+024-01-01", ""]
  the format date-time:
    - post: $widgets
      quiet: true
      body:
        date-time: ["2024-01-02T03:04:05Z", "2024-01-02t03:04:05z", "2024-01-02T03:04:05.123456789012+08:00",
          "2024-01-02T03:04:05,5Z", "2024-01-02T03:04:05+99:99", "2024-01-02T03:04:05ZTrailing",
          "2024-01-02T03:04:05", "2024-01-02 03:04:05Z", "2024-01-02T24:00:00Z", "2024-01-02T23:59:60Z",
          "2024-02-30T00:00:00Z", "2024-01-02T03:04:05.Z", "2024-01-02T03:04:05+0800", "2024-01-02", ""]
  the format duration:
    - post: $widgets
      quiet: true
      body:
        duration: ["1h30m", "-1.5s", "0", "1", ".5h", "1µs", "22 ns", "3 days", "2 Weeks", "1d", "about 5 min or so",
          "1y", "P1D", "h", "99999999999999999999s", "3000000h", "1 hrs", ""]
  the format email:
    - post: $widgets
      quiet: true
      body:
        email: ["a@example.com", "a@b", "a.b+c@example.com", "Name <a@example.com>", "\"A, B\" <a@example.com>",
          "<a@example.com>", "a@example.com (comment)", "\"a b\"@example.com", "用户@例子.公司",
          "group: a@example.com;", "a@[127.0.0.1]", " a@example.com ", "a", "a@", "@b", "a..b@example.com",
          ".a@example.com", "a@example..com", "a b@example.com", "a@b@c", "a@example.com, b@example.com",
          "Name <a@example.com", "a@example.com (open", ""]
  the format hexcolor:
    - post: $widgets
      quiet: true
      body:
        hexcolor: ["#fff", "FFFFFF", "#ffff", "#ggg", "##fff", ""]
  the format hostname:
    - post: $widgets
      quiet: true
      body:
        hostname: ["example.com", "localhost", "a-b", "my-host", "my-host.example.com", "EXAMPLE.COM", "例子.公司",
          "example.com.", "-a.com", "a-.com", "a_b.com", "a.b", "1.2.3.4", "1.example.com", "a..com", "a+b",
          "${a*63}.com", "${a*64}.com", ""]
  the format ipv4:
    - post: $widgets
      quiet: true
      body:
        ipv4: ["1.2.3.4", "001.002.003.004", "256.1.1.1", "1.2.3", "1.2.3.4.5", "::ffff:1.2.3.4", "::1", " 1.2.3.4",
          "1.2.3.+4", ""]
  the format ipv6:
    - post: $widgets
      quiet: true
      body:
        ipv6: ["::", "::1", "2001:DB8::1", "1:2:3:4:5:6:7:8", "1:2:3:4:5:6:7::", "1:2:3:4:5:6:7", "1::2::3",
          "::ffff:1.2.3.4", "::ffff:01.2.3.4", "00001::", "fe80::1%eth0", "1.2.3.4", ""]
  the format isbn:
    - post: $widgets
      quiet: true
      body:
        isbn: ["0321751043", "978-0321751041", "0321751044", ""]
  the format isbn10:
    - post: $widgets
      quiet: true
      body:
        isbn10: ["0321751043", "0-321 75104-3", "080442957X", "080442957x", "9780321751041", "0321751044"]
  the format isbn13:
    - post: $widgets
      quiet: true
      body:
        isbn13: ["9780321751041", "978-0-321-75104-1", "9780321751042", "0321751043"]
  the format k8s-short-name:
    - post: $widgets
      quiet: true
      body:
        k8s-short-name: ["a", "Not A Name"]
  the format k8s-long-name:
    - post: $widgets
      quiet: true
      body:
        k8s-long-name: ["a.b", "Not A Name"]
  the format mac:
    - post: $widgets
      quiet: true
      body:
        mac: ["00:11:22:aa:BB:cc", "00-11-22-aa-bb-cc", "0011.22aa.bbcc", "00:11:22:33:44:55:66:77",
          "00:11:22:33:44", "00:11-22:33:44:55", "001122aabbcc", "0:1:2:3:4:5", ""]
  the format password:
    - post: $widgets
      quiet: true
      body:
        password: ["", "anything"]
  the format rgbcolor:
    - post: $widgets
      quiet: true
      body:
        rgbcolor: ["rgb(0,128,255)", "rgb( 1 , 2 , 3 )", "rgb(256,0,0)", "rgb(01,0,0)", "rgb(1,2)", "RGB(1,2,3)",
          "rgb(+1,2,3)"]
  the format ssn:
    - post: $widgets
      quiet: true
      body:
        ssn: ["123-45-6789", "123 45 6789", "123456789", "123-456789", "12-345-6789"]
  the format uri:
    - post: $widgets
      quiet: true
      body:
        uri: ["https://example.com/a?b=c#d", "/path", "/a b", "*", "mailto:a@example.com", "a:", "file:///a",
          "//host/path", "http://[::1]:80/", "http://user:pass@host", "http://例子.公司", "http://a/?%zz",
          "example.com", "a/b", ":a", "1a://b", "http://a b/", "http://a:b/", "http://a/%zz", "http://%41/",
          "http://[::1/", "http://a#b", "http://a/\n", ""]
  the format uuid:
    - post: $widgets
      quiet: true
      body:
        uuid: ["123e4567-e89b-12d3-a456-426614174000", "123E4567E89B12D3A456426614174000",
          "123e4567e89b-12d3a456-426614174000", "123e4567-e89b-12d3-a456-42661417400",
          "{123e4567-e89b-12d3-a456-426614174000}", ""]
  the format uuid3:
    - post: $widgets
      quiet: true
      body:
        uuid3: ["123e4567-e89b-32d3-0456-426614174000", "123e4567-e89b-42d3-a456-426614174000"]
  the format uuid4:
    - post: $widgets
      quiet: true
      body:
        uuid4: ["123e4567-e89b-42d3-A456-426614174000", "123e4567-e89b-42d3-0456-426614174000",
          "123e4567-e89b-52d3-a456-426614174000"]
  the format uuid5:
    - post: $widgets
      quiet: true
      body:
        uuid5: ["123e4567-e89b-52d3-8456-426614174000", "123e4567-e89b-42d3-8456-426614174000"]
  hyphens in a format's name do not count:
    - post: $widgets
      quiet: true
      body:
        date--time: ["2024-01-02T03:04:05Z", "no"]
  the case of a format's name counts:
    - post: $widgets
      quiet: true
      body:
        IPv4: ["no"]
  a format in a branch blames a wrong type again:
    - {define: {kind: Gizmo, schema: {type: object, properties: {address: {type: string, allOf: [{format: ipv4}]}}}}, quiet: true}
    - {post: $gizmos, body: {address: 0}}
