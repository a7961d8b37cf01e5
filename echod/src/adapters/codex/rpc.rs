//! How the background server speaks: JSON-RPC, in WebSocket frames.

use std::io::{self, ErrorKind, Read, Write};

use echo_proto::wire::MAX_INPUT_BYTES;
use serde_json::{Value, json};
use tungstenite::protocol::{Role, WebSocketConfig, WebSocketContext};
use tungstenite::{Error, Message};

use crate::adapters::Framing;

/// The key only guards against proxies, of which a Unix socket has none.
const UPGRADE: &str = "GET / HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
    Sec-WebSocket-Key: ZWNobyBvbmx5IGxpc3Rucw==\r\nSec-WebSocket-Version: 13\r\n\r\n";
const ACCEPTED: &[u8] = b"HTTP/1.1 101";

/// The id of the request that opens a connection.
pub(super) const GREETING: &str = "initialize";

pub(super) struct Rpc {
    frames: WebSocketContext,
    is_upgraded: bool,
    unsent: Vec<u8>,
}

impl Rpc {
    pub(super) fn new() -> Self {
        let config = WebSocketConfig::default()
            .read_buffer_size(16 << 10)
            .write_buffer_size(0)
            .max_frame_size(Some(MAX_INPUT_BYTES))
            .max_message_size(Some(MAX_INPUT_BYTES));
        Self {
            frames: WebSocketContext::new(Role::Client, Some(config)),
            is_upgraded: false,
            unsent: UPGRADE.into(),
        }
    }

    /// Call only once the greeting is answered.
    pub(super) fn request(&mut self, id: &str, method: &str, params: &Value) {
        self.send(&json!({"id": id, "method": method, "params": params}));
    }

    pub(super) fn send(&mut self, message: &Value) {
        let mut bytes = Bytes { received: &mut Vec::new(), unsent: &mut self.unsent };
        // It fails only once the server has closed, which the next read shows.
        let _ = self.frames.write(&mut bytes, Message::text(message.to_string()));
    }

    fn greet(&mut self) {
        let client = json!({"name": "echo", "version": crate::VERSION});
        // Without the experimental fields, a request would not show all that it asks for.
        let capabilities = json!({
            "experimentalApi": true,
            "optOutNotificationMethods": ["item/agentMessage/delta", "item/commandExecution/outputDelta"],
        });
        self.request(
            GREETING,
            GREETING,
            &json!({"clientInfo": client, "capabilities": capabilities}),
        );
    }
}

impl Framing for Rpc {
    fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.unsent)
    }

    fn take_message(&mut self, received: &mut Vec<u8>) -> Result<Option<Vec<u8>>, String> {
        if !self.is_upgraded {
            if !received.iter().zip(ACCEPTED).all(|(theirs, ours)| theirs == ours) {
                return Err("it takes no WebSocket connection".into());
            }
            let Some(end) = memchr::memmem::find(received, b"\r\n\r\n") else { return Ok(None) };
            received.drain(..end + 4);
            self.is_upgraded = true;
            self.greet();
        }
        loop {
            match self.frames.read(&mut Bytes { received, unsent: &mut self.unsent }) {
                Ok(Message::Text(text)) => return Ok(Some(text.as_bytes().into())),
                Ok(_) => {}
                Err(Error::Io(_) | Error::ConnectionClosed | Error::AlreadyClosed) => {
                    return Ok(None);
                }
                Err(error) => return Err(error.to_string()),
            }
        }
    }
}

/// Stands in for the socket.
struct Bytes<'a> {
    received: &'a mut Vec<u8>,
    unsent: &'a mut Vec<u8>,
}

impl Read for Bytes<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.received.as_slice().read(buffer)?;
        self.received.drain(..count);
        if count == 0 { Err(ErrorKind::WouldBlock.into()) } else { Ok(count) }
    }
}

impl Write for Bytes<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unsent.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
