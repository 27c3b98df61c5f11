//! Runs inside a network namespace, and passes each connection to a loopback port on to a Unix socket outside it.

use std::{env, io};

use tokio::net::{TcpListener, UnixStream};

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    let [_, port, socket] = &Vec::from_iter(env::args())[..] else {
        return Err(io::Error::other("usage: way-out PORT SOCKET"));
    };
    let listener = TcpListener::bind(format!("127.0.0.1:{port}")).await?;
    println!("listening");
    loop {
        let (mut inside, _) = listener.accept().await?;
        inside.set_nodelay(true)?;
        let mut outside = UnixStream::connect(socket).await?;
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut inside, &mut outside).await });
    }
}
