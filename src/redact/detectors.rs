//! Every kind of secret that is recognised, each beside an example that tests it.

pub struct Detector {
    pub kind: &'static str,
    /// Lower-case text, one of which is in every match. Most texts hold none, and need no pattern compiled.
    pub hints: &'static [&'static str],
    /// Where it has groups, the first that matched is the secret; otherwise the whole match is.
    pub pattern: &'static str,
    pub certainty: Certainty,
    /// `~` stands for a run of 40 random letters and digits.
    #[cfg_attr(not(test), expect(dead_code))]
    pub example: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Certainty {
    /// The shape alone gives it away.
    Shape,
    /// Its place says that it is a secret, unless it is a placeholder, a reference or a path.
    Place,
    /// The place is also common in prose and code, so the value must not read as a word or a name either.
    Hint,
    /// The place often holds the name of a secret, so a name with digits in it is spared too.
    Faint,
}

use Certainty::{Faint, Hint, Place, Shape};

const fn detector(
    kind: &'static str,
    hints: &'static [&'static str],
    certainty: Certainty,
    pattern: &'static str,
    example: &'static str,
) -> Detector {
    Detector { kind, hints, pattern, certainty, example }
}

const SECRET_NAMES: &[&str] = &["pass", "pwd", "secret", "token", "key", "credential"];

/// The more particular come first. `\b`, `\w` and `\s` are ASCII, so a key is found between CJK characters too.
/// A leading `\b` also matches after an escape such as `\n` or `%20`.
#[rustfmt::skip]
pub const DETECTORS: &[Detector] = &[
    detector("private-key", &["private key"], Shape,
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:(?:\s|\\[nr])*(?:[\w-]+: [ -~]*|[A-Za-z0-9+/=]{16,}))+(?:(?:\s|\\[nr]|[A-Za-z0-9+/=]){0,64}-----END [A-Z0-9 ]*-----)?",
        "-----BEGIN OPENSSH PRIVATE KEY-----\n~\n~\nQQ==\n-----END OPENSSH PRIVATE KEY-----"),
    detector("private-key", &["age-secret-key-"], Shape, r"AGE-SECRET-KEY-[A-Za-z0-9-]{40,}", "AGE-SECRET-KEY-1~"),
    detector("mnemo", &["mnemo_"], Shape, r"\bmnemo_[A-Za-z0-9]{40,}", "mnemo_~"),
    detector("openrouter", &["sk-or-"], Shape, r"\bsk-or-[\w-]{20,}", "sk-or-v1-~"),
    detector("anthropic", &["sk-ant-"], Shape, r"\bsk-ant-[\w-]{20,}", "sk-ant-api03-~"),
    detector("openai", &["sk-"], Shape,
        r"\bsk-(?:(?:proj|svcacct|admin|None)-[\w-]{20,}|[A-Za-z0-9]{20,}[\w-]*)", "sk-proj-~"),
    detector("github", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], Shape,
        r"\b(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,})", "ghp_~"),
    detector("gitlab", &["glpat-"], Shape, r"\bglpat-[\w-]{20,}", "glpat-~"),
    detector("aws", &["akia", "asia"], Shape, r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b", "AKIAABCDEFGH23456789"),
    detector("google", &["aiza", "ya29.", "gocspx-"], Shape, r"\b(?:AIza|ya29\.|GOCSPX-)[\w-]{28,}", "AIza~"),
    detector("slack", &["xox", "xapp-"], Shape, r"\b(?:xox[abceprs]|xapp)-[A-Za-z0-9-]{10,}", "xoxb-1234-~"),
    detector("slack-webhook", &["hooks.slack.com"], Shape,
        r"https://hooks\.slack\.com/(?:services|workflows|triggers)/[\w/-]{16,}",
        "https://hooks.slack.com/services/T01/B01/~"),
    detector("discord-webhook", &["/webhooks/"], Shape,
        r"https://(?:\w+\.)?discord(?:app)?\.com/api/(?:v\d+/)?webhooks/\d+/[\w-]{16,}",
        "https://discord.com/api/webhooks/123/~"),
    detector("stripe", &["k_live_", "k_test_", "whsec_"], Shape,
        r"\b(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}", "sk_live_~"),
    detector("tailscale", &["tskey-"], Shape, r"\btskey-[A-Za-z0-9-]{16,}", "tskey-auth-~"),
    detector("huggingface", &["hf_"], Shape, r"\bhf_[A-Za-z0-9]{30,}", "hf_~"),
    detector("npm", &["npm_"], Shape, r"\bnpm_[A-Za-z0-9]{30,}", "npm_~"),
    detector("pypi", &["pypi-age"], Shape, r"\bpypi-AgE[\w-]{30,}", "pypi-AgE~"),
    detector("shopify", &["shpat_", "shpca_", "shppa_", "shpss_"], Shape,
        r"\bshp(?:at|ca|pa|ss)_[A-Za-z0-9]{32,}", "shpat_~"),
    detector("jwt", &["eyj"], Shape, r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}", "eyJ~.eyJ~.~"),
    detector("url-credential", &["://"], Place,
        r#"://[\w.%+@~-]*:((?u:[^\s/"<>])+)@[\w\[]"#, "postgres://app:~@db:5432/main"),
    // A slash in a password, unless what comes before it is a port.
    detector("url-credential", &["://"], Place,
        r#"://[\w.%+~-]+:([0-9]*[!#-.:;=A-~][!#-;=A-~]*)@[\w\[]"#, "postgres://app:a/~@db:5432/main"),
    detector("url-credential", &["://"], Hint, r"https?://([\w-]{32,})@\w", "https://~@example.com/repo"),
    detector("url-credential", &["key=", "token=", "secret=", "password=", "sig=", "signature="], Hint,
        r"(?i)[?&][\w-]*(?:api_?key|token|secret|password|sig|signature)=([\w.~%+/=-]{6,})", "/v1?api_key=~&page=2"),
    detector("cookie", &["cookie"], Hint, r"(?i)\bcookie:[ -~]*?(?:sess|auth|token|sid)[\w.-]*=([\w.%+/=:-]{12,})",
        "Cookie: lang=en; sessionid=~"),
    detector("command-password", &["curl", "mysql", "mariadb", "sshpass"], Place,
        r#"\b(?:curl [ -{]*?(?:-u|--user) ?["']?[\w.@-]+:|(?:mysql\w*|mariadb) (?:[ -{]*? )?-p["']?|sshpass -p ?["']?)([!#-&(-\[\]-_a-~]{4,})"#,
        "curl -s -u admin:~ localhost"),
    detector("bearer-token", &["authorization"], Place,
        r#"(?i)authorization["']?[ \t]*[:=][ \t]*["']?(?:bearer|basic|token)[ \t]+([\w.~+/=-]{8,})"#,
        "Authorization: Basic ~"),
    detector("bearer-token", &["bearer"], Hint, r"(?i)\bbearer[ \t]+([\w.~+/=-]{16,})", "send Bearer ~"),
    detector("env-credential", SECRET_NAMES, Place,
        r#"\b(?:[A-Z0-9_]*(?:PASSWORD|PASSWD|PASSPHRASE|SECRET|TOKEN|APIKEY|CREDENTIALS?)|[A-Z0-9_]*(?:API|ACCESS|SECRET|PRIVATE|AUTH|SIGNING|ENCRYPTION|MASTER|LICENSE|APP)_KEY(?:_BASE)?|[A-Z0-9_]+_(?:PASS|PWD))(?:_[0-9]+|_PROD|_DEV)?=(?:"((?u:[^"\n])+)"|'((?u:[^'\n])+)'|((?:[!#-&(-\[\]-_a-~]|\\[!#-mo-qsu-~])+))"#,
        "SERVICE_TOKEN=~"),
    detector("env-credential", SECRET_NAMES, Hint,
        r#"(?:\bENV +|\bname: *["']?)[A-Z0-9_]*(?:PASSWORD|SECRET|TOKEN|_KEY)["']?(?:\s+value:)? +["']?([!#-&(-\[\]-_a-~]{6,})"#,
        "- name: DB_PASSWORD\n  value: ~"),
    detector("generic-assignment", SECRET_NAMES, Place,
        r"(?i)<(?:password|secret|token|api_?key)>((?u:[^<\n]){4,})</", "<password>~</password>"),
    detector("generic-assignment", SECRET_NAMES, Place,
        r#"(?i)(?:password|passwd|passphrase|secret|(?:api|access|secret|private)[_ -]?key|(?:auth|access|api|refresh)[_ -]?token)\\?["']?\]?[ \t]*(?::[ &]*\w+ *=|:=|=>|[:=])[ \t]*\\?(?:"((?u:[^"\\\n]){4,})|'((?u:[^'\n]){4,})')"#,
        r#"{"password": "~"}"#),
    detector("generic-assignment", SECRET_NAMES, Hint,
        r#"(?i)(?:password|passwd|passphrase|pwd)\\?["'`*\]]{0,2}[ \t]*(?::=|=>|[:=])\*{0,2}[ \t]*\\?["'`]?([!#-%(-+\--:<-\[\]-_a-~](?:[!#-&(-+\--:<-\[\]-_a-~]|\\[!#-mo-qsu-~]){5,})"#,
        "**Password:** ~"),
    detector("generic-assignment", SECRET_NAMES, Faint,
        r#"(?i)(?:secret|token|credentials?|(?:api|access|secret|private|account)[_ -]?key|_key)\\?["'`*\]]{0,2}[ \t]*(?::=|=>|[:=])\*{0,2}[ \t]*\\?["'`]?([!#-%(-+\--:<-\[\]-_a-~](?:[!#-&(-+\--:<-\[\]-_a-~]|\\[!#-mo-qsu-~]){5,})"#,
        "api_key: ~"),
    detector("generic-assignment", &["pass", "key"], Hint,
        r#"(?i)(?:--password[ \t]+|\blogin +[!-~]+\s+password +|\b(?:password|passphrase|api key)(?: for [\w.@-]+)? is:? )["'`]?([!#-&(-_a-~]{6,})"#,
        "the password is ~"),
];
