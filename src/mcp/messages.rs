//! The tools for the bus and the librarian.

use anyhow::{Result, ensure};
use serde_json::json;

use super::memories::within_budget;
use super::session::Use;
use crate::bus::{Inbox, Message};
use crate::librarian::Files;

pub fn send(call: &Use<'_>) -> Result<String> {
    let (client, answered) = (call.client()?, call.args.text("reply_to").trim_matches(['[', ']']));
    ensure!(!answered.is_empty() || !call.args.text("to").is_empty(), "give `to` or `reply_to`");
    let reply = match answered {
        "" => client.post("/bus/send", &call.args.0),
        id => client.post("/bus/reply", &json!({"id": id, "body": call.args.0["body"]})),
    };
    let message: Message = reply?.read()?;
    Ok(format!("Sent {} to {}.", message.id, message.to))
}

pub fn inbox(call: &Use<'_>) -> Result<String> {
    let inbox: Inbox =
        call.client()?.post("/bus/inbox", &call.args.with(json!({"unread": true, "limit": 10})))?.read()?;
    let more = if inbox.more > 0 { format!("\nThere are {} more.", inbox.more) } else { String::new() };
    Ok(match &inbox.messages[..] {
        [] => "No unread messages.".to_owned(),
        all => {
            within_budget(&Vec::from_iter(
                all.iter().map(|message| format!("{}\n{}", message.heading(), message.body)),
            )) + &more
        }
    })
}

pub fn find_file(call: &Use<'_>) -> Result<String> {
    let found: Files = call.client()?.post("/librarian/find", &call.args.0)?.read()?;
    Ok(match &found.files[..] {
        [] => "No files found.".to_owned(),
        files => within_budget(&Vec::from_iter(files.iter().map(|file| file.render()))),
    })
}
