apiVersion: notices.example.com/v1
kind: Banner
metadata:
  name: maintenance
spec:
  text: Closed on Sunday
