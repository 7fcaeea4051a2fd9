//! The real Ansible runs a playbook against stoker, by its module `systemd`.

use crate::support::{Sandbox, assert_has, or_skip};
use crate::systemctl::systemctl;

const PLAYBOOK: &str = r#"
- hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Install the unit
      ansible.builtin.copy:
        dest: ~/units/app.service
        content: |
          [Service]
          ExecStart=~/engine say={{ word }}
          [Install]
          WantedBy=multi-user.target
      notify: Restart it
    - name: Enable it by its path
      ansible.builtin.command: { cmd: systemctl enable ~/units/app.service, creates: ~/etc/90-app.toml }
    - name: Have it run
      ansible.builtin.systemd: { name: app, state: started, enabled: true, daemon_reload: true }
    - name: Keep the other from running
      ansible.builtin.systemd: { name: other, state: stopped, enabled: false }
  handlers:
    - name: Restart it
      ansible.builtin.systemd: { name: app, state: restarted }
"#;

fn program() -> Result<String, &'static str> {
    std::env::var("STOKER_ANSIBLE").map_err(|_| "STOKER_ANSIBLE does not name ansible-playbook")
}

#[test]
fn a_playbook_installs_a_unit_edits_it_and_then_changes_nothing() {
    let program = or_skip!(program());
    let s = Sandbox::start("[service.other]\ncommand = ['~/engine']");
    s.touch("units/.keep");
    s.write("playbook.yml", PLAYBOOK);
    systemctl(&s, "is-system-running --wait").exits(0);
    let play = |word: &str| {
        let env =
            ["env", "PATH=~/:/usr/bin:/bin", "HOME=~/", "ANSIBLE_REMOTE_TMP=~/tmp", "LANG=C.UTF-8"];
        let word = format!("word={word}");
        s.execute(&[&env[..], &[&program, "-e", &word, "playbook.yml"]].concat()).exits(0).stdout
    };
    assert_has(play("one"), "changed=5");
    s.wait_log("app", "one");
    assert_eq!(s.job("app")["enabled"], "enabled");
    assert_eq!(
        (&s.job("other")["state"], &s.job("other")["enabled"]),
        (&"stopped".into(), &"disabled".into())
    );

    assert_has(play("two"), "RUNNING HANDLER");
    s.wait_log("app", "two");

    let pid = s.ready("app");
    assert_has(play("two"), "changed=0");
    assert_eq!(s.pid("app"), pid);
}
