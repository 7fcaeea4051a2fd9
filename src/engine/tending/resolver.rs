//! A container's resolv.conf, which the engine writes once, when the container starts.

use super::describe::text;
use crate::base::error::{Explain, Result};
use crate::engine::verify;
use crate::policy::Resolver;
use crate::sys::files;
use serde_json::Value;
use std::net::Ipv4Addr;

/// The engine's own resolver, which containers on a user's network ask.
const EMBEDDED: &str = "127.0.0.11";
/// How Docker says from version 26 on that the device had no name server.
const NO_SERVER_NOTES: [&str; 2] = ["# Used default nameservers", "# NO EXTERNAL NAMESERVERS"];
/// Earlier versions end the file with their last default, and only then with no newline.
const OLD_DEFAULTS: [&str; 2] = ["nameserver 8.8.4.4", "nameserver 2001:4860:4860::8844"];

fn server_in(line: &str) -> Option<&str> {
    let mut words = line.split_ascii_whitespace();
    words.next().filter(|key| *key == "nameserver").and(words.next())
}

pub fn device_servers() -> Vec<String> {
    let text = files::read_line("/etc/resolv.conf").unwrap_or_default();
    text.lines().filter_map(server_in).map(String::from).collect()
}

pub struct File {
    path: String,
    text: String,
    is_on_host_network: bool,
}

impl File {
    /// `None` if the file is the user's or another container's, or the user has named servers.
    pub fn of(id: &str, inspected: &Value) -> Option<Self> {
        let (path, host) = (text(&inspected["ResolvConfPath"]), &inspected["HostConfig"]);
        let has_own_servers = host["Dns"].as_array().is_some_and(|list| !list.is_empty());
        let is_engines = path.ends_with(&format!("/containers/{id}/resolv.conf"));
        if has_own_servers || !is_engines || host["NetworkMode"] == "none" {
            return None;
        }
        let text = String::from_utf8(verify::read(path).ok()?).ok()?;
        Some(Self { path: path.into(), text, is_on_host_network: host["NetworkMode"] == "host" })
    }

    /// Those of the device's servers that the container can reach.
    fn usable<'a>(&self, servers: &'a [String]) -> Vec<&'a str> {
        let is_routed = |server: &str| server.parse().is_ok_and(|it: Ipv4Addr| !it.is_loopback());
        let servers = servers.iter().map(String::as_str);
        servers.filter(|server| self.is_on_host_network || is_routed(server)).collect()
    }

    fn digest_path(&self) -> String {
        format!("{}.hash", self.path)
    }

    /// The engine keeps a digest by which it knows that the container has not edited the file.
    fn is_unedited(&self) -> bool {
        let digest = files::read_line(&self.digest_path()).unwrap_or_default();
        digest.strip_prefix("sha256:") == Some(&verify::sha256(self.text.as_bytes()))
    }

    pub fn compare(&self, device_servers: &[String]) -> Resolver {
        let (usable, own): (_, Vec<_>) =
            (self.usable(device_servers), self.text.lines().filter_map(server_in).collect());
        let had_none = NO_SERVER_NOTES.iter().any(|note| self.text.contains(note))
            || OLD_DEFAULTS.iter().any(|line| self.text.ends_with(line));
        let follows_device = had_none || self.text.contains("# Overrides: []");
        if usable.is_empty() || usable.iter().any(|server| own.contains(server)) {
            Resolver::Sound
        } else if own == [EMBEDDED] {
            if had_none { Resolver::Unconnected } else { Resolver::Sound }
        } else if own.is_empty() || (follows_device && self.is_unedited()) {
            Resolver::Outdated
        } else {
            Resolver::Sound
        }
    }

    /// The file is mounted in the container, so it is written in place.
    pub fn rewrite(&self, device_servers: &[String]) -> Result<()> {
        let servers =
            self.usable(device_servers).into_iter().map(|it| format!("nameserver {it}\n"));
        let others = self.text.lines().filter(|line| server_in(line).is_none());
        let text: String = servers.chain(others.map(|line| format!("{line}\n"))).collect();
        let is_unedited = self.is_unedited();
        std::fs::write(&self.path, &text).cannot("write", &self.path)?;
        if is_unedited {
            let digest = format!("sha256:{}", verify::sha256(text.as_bytes()));
            files::replace(&self.digest_path(), digest.as_bytes(), 0o644)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Resolver::*;

    #[rstest::rstest]
    #[case::no_lease_yet("# none\n", true, "192.0.2.53", Outdated)]
    #[case::still_none("# none\n", true, "", Sound)]
    #[case::the_same("nameserver 192.0.2.53\n# Overrides: []\n", true, "192.0.2.53", Sound)]
    #[case::another_network("nameserver 10.0.0.1\n# Overrides: []\n", true, "192.0.2.53", Outdated)]
    #[case::edited_within("nameserver 10.8.0.1\n# Overrides: []\n", false, "192.0.2.53", Sound)]
    #[case::chosen("nameserver 10.0.0.1\n# Overrides: [nameservers]\n", true, "192.0.2.53", Sound)]
    #[case::old_defaults("\nnameserver 8.8.8.8\nnameserver 8.8.4.4", true, "192.0.2.53", Outdated)]
    #[case::old_and_chosen("nameserver 8.8.8.8\nnameserver 8.8.4.4\n", true, "192.0.2.53", Sound)]
    #[case::out_of_reach(
        "nameserver 8.8.8.8\n# Used default nameservers.\n",
        true,
        "127.0.0.1",
        Sound
    )]
    #[case::embedded("nameserver 127.0.0.11\n# Overrides: []\n", true, "192.0.2.53", Sound)]
    #[case::embedded_with_none(
        "nameserver 127.0.0.11\n# NO EXTERNAL NAMESERVERS DEFINED\n",
        true,
        "192.0.2.53",
        Unconnected
    )]
    fn only_a_file_that_should_follow_the_device_is_outdated(
        #[case] text: &str,
        #[case] is_unedited: bool,
        #[case] server: &str,
        #[case] expected: Resolver,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("resolv.conf").display().to_string();
        let mut file = File { path, text: text.into(), is_on_host_network: false };
        let written = if is_unedited { text } else { "what the engine wrote" };
        let digest = format!("sha256:{}", verify::sha256(written.as_bytes()));
        std::fs::write(file.digest_path(), digest).unwrap();
        let servers: Vec<String> = server.split_terminator(' ').map(String::from).collect();
        assert_eq!(file.compare(&servers), expected);
        if expected == Outdated {
            file.rewrite(&servers).unwrap();
            file.text = std::fs::read_to_string(&file.path).unwrap();
            assert_eq!(file.text.lines().filter_map(server_in).collect::<Vec<_>>(), [server]);
            assert!(file.is_unedited());
        }
    }
}
