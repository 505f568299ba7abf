//! `download`: one file over HTTPS into staging that git ignores. Nothing is imported or run.

use std::{
    io::{Read, Write},
    time::{Duration, Instant},
};

use model::{Code, Event, Hash, ProjectPath, Refusal, Result, advice, asset::is_public, step};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use store::{disk, disk::At};
use ureq::{
    Agent,
    config::Config,
    http::Uri,
    unversioned::{
        resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver},
        transport::{DefaultConnector, NextTimeout},
    },
};
use url::Url;

use crate::{
    Call, Reply,
    assets::{kinds, scan},
    pipeline::transaction::Transaction,
    project::{paths, state_of},
    registry::Verb,
    reply,
    text::Text,
};

pub const MAX_BYTES: u64 = 4 << 30;
const MAX_REDIRECTS: usize = 5;
const LIMIT: Duration = Duration::from_secs(1800);
const SILENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Serialize)]
pub struct Downloaded {
    pub url: String,
    pub path: ProjectPath,
    pub bytes: u64,
    pub sha256: Hash,
    pub r#type: String,
}

/// The addresses that are checked are the very ones that are connected to, so a name cannot change in between.
#[derive(Debug)]
struct PublicOnly(Vec<String>);

impl Resolver for PublicOnly {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> std::result::Result<ResolvedSocketAddrs, ureq::Error> {
        let (found, host) = (DefaultResolver::default().resolve(uri, config, timeout)?, uri.host().unwrap_or_default());
        match found
            .iter()
            .find(|address| !is_public(address.ip()))
            .filter(|_| !self.0.iter().any(|allowed| allowed.eq_ignore_ascii_case(host)))
        {
            Some(address) => {
                Err(std::io::Error::other(format!("{host} is at {}, which is not a public address", address.ip()))
                    .into())
            }
            None => Ok(found),
        }
    }
}

fn failed(cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(
        Code::DownloadFailed,
        format!("the download failed: {cause}"),
        "check the address, or have the user fetch the file",
    )
}

/// The first answer that is no redirect, and where it came from.
fn fetch(mut url: Url, private_hosts: Vec<String>) -> Result<(Url, ureq::http::Response<ureq::Body>)> {
    let roots = ureq::tls::TlsConfig::builder().root_certs(ureq::tls::RootCerts::PlatformVerifier).build();
    let config = Config::builder().tls_config(roots).proxy(None).max_redirects(0).http_status_as_error(false);
    let config = config.timeout_connect(Some(SILENCE)).timeout_recv_response(Some(SILENCE)).timeout_global(Some(LIMIT));
    let agent = Agent::with_parts(config.build(), DefaultConnector::default(), PublicOnly(private_hosts));
    for _ in 0..=MAX_REDIRECTS {
        if url.scheme() != "https" || !url.username().is_empty() || url.password().is_some() {
            return Err(failed("only https addresses with no login in them are fetched"));
        }
        let response = agent.get(url.as_str()).call().map_err(failed)?;
        match response
            .headers()
            .get("location")
            .and_then(|to| to.to_str().ok())
            .filter(|_| response.status().is_redirection())
        {
            Some(to) => url = url.join(to).map_err(failed)?,
            None if response.status() == 200 => return Ok((url, response)),
            None => return Err(failed(format!("the server answered {}", response.status()))),
        }
    }
    Err(failed(format!("it was redirected more than {MAX_REDIRECTS} times")))
}

/// Fetch a file over HTTPS into staging. Nothing is imported or run
#[derive(Deserialize, JsonSchema)]
pub struct Download {
    #[schemars(extend("terminal" = "operand"))]
    url: String,
}

impl Verb for Download {
    type Data = Downloaded;

    fn run(self, call: &Call) -> Result<Reply<Downloaded>> {
        let Self { url } = self;
        let project = call.project()?;
        let policy = state_of(&project)?.policy();
        if !policy.allow_downloads {
            return Err(Refusal::new(
                Code::Forbidden,
                "the user has not allowed downloads in this project",
                advice!["have them allow it: ", step("register").option("allow_downloads", true)],
            ));
        }
        let mut asked = Url::parse(url.trim())
            .map_err(|error| Refusal::invalid(format!("that is no web address: {error}"), "give an https address"))?;
        let (reached, response) = fetch(asked.clone(), policy.private_hosts)?;
        let names = [&reached, &asked]
            .map(|url| paths::portable(&scan::percent_decoded(url.path().rsplit('/').next().unwrap_or_default())));
        let name = names.iter().find(|name| name.contains('.')).unwrap_or(&names[0]);
        let total = response.body().content_length().unwrap_or_default();

        disk::remove_abandoned(&project.local("downloads"), "", disk::WEEK);
        disk::make_folder(&project.local("downloads"))?;
        let mut file = tempfile::NamedTempFile::new_in(project.local("downloads")).at(&project.local("downloads"))?;
        let (mut body, mut buffer, mut bytes, mut told) =
            (response.into_body().into_reader(), vec![0; 1 << 18], 0, Instant::now());
        loop {
            call.proceed()?;
            if total.max(bytes) > MAX_BYTES {
                return Err(failed(format!("it is over the limit of {} GiB", MAX_BYTES >> 30)));
            }
            match body.read(&mut buffer).map_err(failed)? {
                0 => break,
                length => file.write_all(&buffer[..length]).at(file.path()).map(|()| bytes += length as u64)?,
            }
            if told.elapsed().as_millis() > 200 {
                call.report("download", bytes as usize, total as usize, name);
                told = Instant::now();
            }
        }
        let kind = kinds::examine(file.path(), name).map_err(|cause| failed(format!("{name} {cause}")))?;
        let sha256 = disk::hash(file.path())?;
        let staged = ProjectPath::fixed(format!(".blendgate/local/downloads/{}/{name}", sha256.short()));
        disk::make_folder(&project.path(&staged).with_file_name(""))?;
        file.persist(project.path(&staged)).map_err(|failure| failure.error).at(&project.path(&staged))?;
        // A query may hold a signature or a key, and the journal is committed.
        asked.set_query(None);
        let mut transaction = Transaction::open(call, project, "download")?;
        transaction.record(Event::Downloaded { url: asked.to_string(), sha256, bytes, staged: staged.clone() })?;
        transaction.note()?;
        let next = advice![step("intake").operand("path", &staged), ", with its licence"];
        reply(Downloaded { url: asked.into(), path: staged, bytes, sha256, r#type: kind.media_type }, next)
    }
}

impl Text for Downloaded {
    fn lines(&self) -> Vec<String> {
        vec![format!("{}: {}, {} bytes, SHA-256 {}", self.path, self.r#type, self.bytes, self.sha256)]
    }
}
