//! Downloads the built-in model. A file takes its place only once it matches its pinned checksum.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use super::files::{Files, Pin, REPOSITORY, sha256, store};

const PATIENCE: Duration = Duration::from_secs(30);

pub fn is_forbidden() -> bool {
    crate::input::switch("MNEMO_OFFLINE") == Some(true)
}

pub fn fetch(files: &Files) -> Result<()> {
    for file in [&files.tokenizer, &files.model] {
        if let (Some(pin), Err(_)) = (file.pin, file.read()) {
            ensure!(
                !is_forbidden(),
                "MNEMO_OFFLINE forbids the download; copy the model to {}",
                file.path.display()
            );
            let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".to_owned());
            let url = format!("{}/{REPOSITORY}/{}", hub.trim_end_matches('/'), pin.remote);
            let bytes = download(&url, pin).with_context(|| format!("cannot download {url}"))?;
            store(&file.path, &bytes)?;
        }
    }
    Ok(())
}

fn download(url: &str, pin: Pin) -> Result<Vec<u8>> {
    let config = ureq::Agent::config_builder().tls_config(crate::client::tls());
    let agent = config.timeout_connect(Some(PATIENCE)).timeout_per_read(Some(PATIENCE)).build().new_agent();
    let body = agent.get(url).call()?.into_body().into_reader();

    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}")?;
    let bar = ProgressBar::new(pin.bytes).with_style(style).with_message(pin.remote);
    let mut bytes = Vec::new();
    bar.wrap_read(body).take(pin.bytes + 1).read_to_end(&mut bytes)?;
    bar.finish_and_clear();
    ensure!(sha256(&bytes) == pin.sha256, "what arrived does not match the pinned checksum");
    Ok(bytes)
}
