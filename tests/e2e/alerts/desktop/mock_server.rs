//! A notification server that shows nothing, and sends whichever signal a test asks for.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use tokio::runtime::{self, Handle};
use zbus::connection::Builder;
use zbus::export::futures_core::Stream;
use zbus::{Connection, Message, MessageStream, Variant};

use crate::support::{Sandbox, eventually};

const SERVICE: &str = "org.freedesktop.Notifications";
const OBJECT: &str = "/org/freedesktop/Notifications";

/// Its thread ends with the bus.
pub(super) struct MockServer {
    runtime: Handle,
    connection: Connection,
    /// Another program on the same bus.
    stranger: Connection,
    posts: Arc<Mutex<Vec<Post>>>,
}

#[derive(Debug, Clone)]
pub(super) struct Post {
    pub(super) id: u32,
    pub(super) title: String,
    pub(super) body: String,
    actions: Vec<String>,
    sender: String,
}

impl Post {
    pub(super) fn labels(&self) -> Vec<&str> {
        self.actions.iter().skip(1).step_by(2).map(String::as_str).collect()
    }

    #[track_caller]
    pub(super) fn key_of(&self, label: &str) -> &str {
        &self.actions.chunks(2).find(|action| action[1] == label).expect(label)[0]
    }
}

impl MockServer {
    pub(super) fn start(sandbox: &Sandbox, capabilities: &'static [&'static str]) -> Self {
        let runtime = runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let address = format!("unix:path={}", sandbox.path("bus").display());
        let connect = || runtime.block_on(Builder::address(address.as_str()).build()).unwrap();
        let server = Self {
            runtime: runtime.handle().clone(),
            connection: connect(),
            stranger: connect(),
            posts: Arc::default(),
        };
        let connection = server.connection.clone();
        let mut calls = MessageStream::from(&connection);
        let bus = Some("org.freedesktop.DBus");
        let claim = connection.call_method(bus, "/", bus, "RequestName", &(SERVICE, 0_u32));
        runtime.block_on(claim).unwrap();
        let posts = Arc::clone(&server.posts);
        let serve = async move {
            while let Some(Ok(call)) = poll_fn(|cx| Pin::new(&mut calls).poll_next(cx)).await {
                // The caller may have gone.
                let _ = answer(&connection, &call, capabilities, &posts).await;
            }
        };
        std::thread::spawn(move || runtime.block_on(serve));
        server
    }

    pub(super) fn posts(&self) -> Vec<Post> {
        self.posts.lock().unwrap().clone()
    }

    /// The latest whose title starts with this.
    #[track_caller]
    pub(super) fn await_post(&self, title: &str) -> Post {
        eventually(title, || self.posts().into_iter().rfind(|post| post.title.starts_with(title)))
    }

    pub(super) fn click(&self, on: &Post, key: &str) {
        self.signal(&self.connection, on, "ActionInvoked", &(on.id, key));
    }

    pub(super) fn click_as_a_stranger(&self, on: &Post, key: &str) {
        self.signal(&self.stranger, on, "ActionInvoked", &(on.id, key));
    }

    pub(super) fn dismiss(&self, post: &Post) {
        self.signal(&self.connection, post, "NotificationClosed", &(post.id, 2_u32));
    }

    /// Returns once the bus has passed it on.
    fn signal<B>(&self, from: &Connection, to: &Post, name: &str, body: &B)
    where
        B: zbus::export::serde::Serialize + zbus::DynamicType,
    {
        let bus = Some("org.freedesktop.DBus");
        self.runtime.block_on(async {
            from.emit_signal(Some(to.sender.as_str()), OBJECT, SERVICE, name, body).await.unwrap();
            from.call_method(bus, "/", bus, "GetId", &()).await.unwrap();
        });
    }
}

async fn answer(
    connection: &Connection,
    call: &Message,
    capabilities: &[&str],
    posts: &Mutex<Vec<Post>>,
) -> zbus::Result<()> {
    type Notify<'a> =
        (&'a str, u32, &'a str, String, String, Vec<String>, HashMap<&'a str, Variant<'a>>, i32);
    let header = call.header();
    match header.member().map_or("", |member| member.as_str()) {
        "GetServerInformation" => connection.reply(&header, &("mock", "", "", "1.2")).await,
        "GetCapabilities" => connection.reply(&header, &capabilities).await,
        "CloseNotification" => connection.reply(&header, &()).await,
        "Notify" => {
            let arguments = call.body();
            let (_, replaces, _, title, body, actions, ..): Notify = arguments.deserialize()?;
            let id = if replaces == 0 { posts.lock().unwrap().len() as u32 + 1 } else { replaces };
            connection.reply(&header, &id).await?;
            let sender = header.sender().unwrap().to_string();
            posts.lock().unwrap().push(Post { id, title, body, actions, sender });
            Ok(())
        }
        _ => Ok(()),
    }
}
