//! Takes secrets out of text before it is stored. Redacting twice changes nothing more.

mod detectors;

use std::ops::Range;
use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};
use serde_json::Value;

pub use self::detectors::Concern;
use self::detectors::{Certainty, DETECTORS, Detector};

const MARK: &str = "[REDACTED:";

/// Puts `[REDACTED:<kind>]` in place of each secret in `text`, and returns how many there were.
pub fn redact(text: &mut String) -> usize {
    let lower = text.to_ascii_lowercase();
    let mut count = 0;
    for (at, detector) in DETECTORS.iter().enumerate().filter(|(_, it)| it.concern == Concern::Secret) {
        let secrets = matches(at, text, &lower);
        if !secrets.is_empty() {
            count += secrets.len();
            *text = replaced(text, &secrets, detector.kind);
        }
    }
    count
}

/// What every detector finds in `text`: its concern, its kind and its place.
pub fn findings(text: &str) -> Vec<(Concern, &'static str, Range<usize>)> {
    let lower = text.to_ascii_lowercase();
    let each = DETECTORS.iter().enumerate();
    each.flat_map(|(at, it)| matches(at, text, &lower).into_iter().map(|place| (it.concern, it.kind, place)))
        .collect()
}

fn matches(detector: usize, text: &str, lower: &str) -> Vec<Range<usize>> {
    static PATTERNS: [OnceLock<Regex>; DETECTORS.len()] = [const { OnceLock::new() }; DETECTORS.len()];
    let (pattern, detector) = (&PATTERNS[detector], &DETECTORS[detector]);
    if !detector.hints.iter().any(|hint| lower.contains(hint)) {
        return Vec::new();
    }
    pattern
        .get_or_init(|| compile(detector))
        .captures_iter(text)
        .filter_map(|groups| groups.iter().skip(1).flatten().next().or(groups.get(0)))
        .filter(|found| is_real(found.as_str(), detector.certainty))
        .map(|found| found.range())
        .collect()
}

fn compile(detector: &Detector) -> Regex {
    // In JSON, a URL or coloured output, what parts a secret from the text before it may end in a letter.
    const START: &str = r"(?:\b|\\[nrt]|%[[:xdigit:]]{2}|\[[0-9;]*m)";
    let pattern = match detector.pattern.strip_prefix(r"\b") {
        Some(secret) if detector.certainty == Certainty::Shape => format!("{START}({secret})"),
        Some(rest) => format!("{START}{rest}"),
        None => detector.pattern.to_owned(),
    };
    RegexBuilder::new(&pattern)
        .unicode(detector.concern != Concern::Secret)
        .build()
        .expect("a tested pattern")
}

/// Redacts a value that is stored under `name`, as if the two had been written as an assignment.
pub fn redact_value_of(name: &str, value: &mut String) -> usize {
    let prefix = format!("{name}: ");
    let mut assignment = format!("{prefix}{value}");
    let count = redact(&mut assignment);
    match assignment.strip_prefix(&prefix) {
        Some(redacted) => {
            redacted.clone_into(value);
            count
        }
        None => redact(value),
    }
}

/// Redacts every string in `value`, each as the value of its key.
pub fn redact_json(value: &mut Value) -> usize {
    let field = |(key, value): (&String, &mut Value)| match value {
        Value::String(text) => redact_value_of(key, text),
        other => redact_json(other),
    };
    match value {
        Value::String(text) => redact(text),
        Value::Array(items) => items.iter_mut().map(redact_json).sum(),
        Value::Object(fields) => fields.iter_mut().map(field).sum(),
        _ => 0,
    }
}

fn replaced(text: &str, secrets: &[Range<usize>], kind: &str) -> String {
    let (mut clean, mut kept_from) = (String::with_capacity(text.len()), 0);
    for secret in secrets {
        clean.extend([&text[kept_from..secret.start], MARK, kind, "]"]);
        kept_from = secret.end;
    }
    clean + &text[kept_from..]
}

fn is_real(value: &str, certainty: Certainty) -> bool {
    let value = value.trim_end_matches(['.', ',', ';', ')', '\\']);
    match certainty {
        Certainty::Shape => true,
        Certainty::Place => !stands_in_for_a_secret(value),
        Certainty::Hint => !stands_in_for_a_secret(value) && !reads_as_words_or_code(value),
        Certainty::Faint => is_real(value, Certainty::Hint) && !reads_as_a_numbered_name(value),
        Certainty::Luhn => {
            let digits = value.chars().rev().filter_map(|digit| digit.to_digit(10));
            digits
                .zip([1, 2].into_iter().cycle())
                .map(|(digit, times)| digit * times / 10 + digit * times % 10)
                .sum::<u32>()
                % 10
                == 0
        }
        Certainty::Address => {
            value.parse::<std::net::IpAddr>().is_ok_and(|ip| !ip.is_loopback() && !ip.is_unspecified())
        }
    }
}

/// `postgres-auth-v2` or `prod/db/main2`: short words, each in one case and with at most one number.
fn reads_as_a_numbered_name(value: &str) -> bool {
    let is_word = |word: &str| {
        let runs = word.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).count();
        let one_case = word == word.to_ascii_lowercase() || word == word.to_ascii_uppercase();
        let is_plain = word.starts_with(char::is_alphabetic) && word.chars().all(char::is_alphanumeric);
        is_plain && one_case && runs <= 3 && word.len() <= 12
    };
    let words: Vec<_> = value.split(['-', '_', '/', '.']).collect();
    words.len() > 1 && words.into_iter().all(is_word)
}

/// A placeholder, a reference to a variable, or a path.
fn stands_in_for_a_secret(value: &str) -> bool {
    const BLANKS: &[&str] =
        &["none", "null", "true", "false", "changeme", "password", "pass", "redacted", "todo"];
    const OPENINGS: &[&str] = &[
        "${",
        "$(",
        "<",
        "{",
        "%(",
        "~/",
        "./",
        "../",
        "your_",
        "your-",
        "os.environ",
        "process.env",
        "op://",
        "arn:",
        "1password",
        "id_rsa",
        "id_ed25519",
        "ed25519",
    ];
    let lower = value.to_ascii_lowercase();
    let one_case = |text: &str| text == text.to_ascii_lowercase() || text == text.to_ascii_uppercase();
    let is_name =
        |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') && one_case(name);
    value.contains(MARK)
        || BLANKS.contains(&&*lower)
        || OPENINGS.iter().any(|opening| lower.starts_with(opening))
        || lower.chars().all(|c| "x*.…•_-".contains(c))
        || value.strip_prefix(['$', '%']).is_some_and(|name| is_name(name.trim_end_matches('%')))
        || value
            .strip_prefix('/')
            .is_some_and(|path| path.split_once('/').is_some_and(|(top, _)| top.len() < 12 && is_name(top)))
        || value.get(1..3) == Some(":\\")
}

/// `expired`, `self.token`, `getToken(user)`, `Option<String>` or `2027-01-31`, but not `hunter2`.
fn reads_as_words_or_code(value: &str) -> bool {
    let name = value.split(['(', '[', '<']).next().unwrap_or_default();
    let capitals = name.bytes().filter(u8::is_ascii_uppercase).count();
    let random_case = name.len() >= 16 && (name.len() / 4..name.len() * 3 / 4).contains(&capitals);
    let short_words = name.split(['_', '.', '-', ':', '/']).all(|word| word.len() < 24);
    let is_name = name.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_.-:/&*".contains(&byte));
    let is_call = name.len() < value.len() && name.contains(['.', '_', ':']);
    (is_name && short_words && !random_case)
        || is_call
        || value.parse::<jiff::civil::Date>().is_ok() && value.contains('-')
}

#[cfg(test)]
mod tests {
    use super::*;

    const RANDOM: &str = "q7Zk2LmP9xWv4RtY8bNc3HsD6fGj1KaE5uVo0iTr";

    fn redacted(text: &str) -> String {
        let mut text = text.to_owned();
        redact(&mut text);
        text
    }

    #[test]
    fn each_detector_redacts_its_example_once() {
        for detector in DETECTORS.iter().filter(|it| it.concern == Concern::Secret) {
            let mut text = format!("用{} 之后", detector.example.replace('~', RANDOM));
            assert_eq!(redact(&mut text), 1, "{text}");
            assert!(text.contains(&format!("{MARK}{}]", detector.kind)), "{text}");
            assert!(!text.contains(&RANDOM[30..]) && text.ends_with(" 之后"), "{text}");
            assert_eq!(redact(&mut text), 0, "{text}");
        }
    }

    #[test]
    fn each_other_detector_finds_its_example_and_leaves_it_to_be_stored() {
        for detector in DETECTORS.iter().filter(|it| it.concern != Concern::Secret) {
            assert!(
                findings(detector.example).iter().any(|found| found.1 == detector.kind),
                "{}",
                detector.example
            );
            assert_eq!(redacted(detector.example), detector.example);
        }
        for text in [
            "Clones with git@example.com:team/repo and binds to 127.0.0.1:8080 at version 1.2.3.4",
            "Ignores lint rules in generated code, and wants to be told before any force push",
            "Never send credentials to a third party; order 4111 1111 1111 1112 came at 12:30:45 on 2027-01-04",
            "Uses std::fs, and covers 3 edge cases in 2 weeks",
        ] {
            assert_eq!(findings(text), [], "{text}");
        }
    }

    #[test]
    fn weak_passwords_go_too_and_their_surroundings_stay() {
        for (text, expected) in [
            ("export DB_PASSWORD=swordfish && run", "export DB_PASSWORD=[REDACTED:env-credential] && run"),
            ("redis://:p@ss@cache:6379/0", "redis://:[REDACTED:url-credential]@cache:6379/0"),
            (
                r"API_TOKEN=aB3dE6gH9j\nPORT=80\nAKIAABCDEFGH23456789",
                r"API_TOKEN=[REDACTED:env-credential]\nPORT=80\n[REDACTED:aws]",
            ),
            (
                "/v1?api_key=aB3dE6gH9j&q=a%20AKIAABCDEFGH23456789",
                "/v1?api_key=[REDACTED:url-credential]&q=a%20[REDACTED:aws]",
            ),
            ("mysql -u root -phunter2 shop", "mysql -u root -p[REDACTED:command-password] shop"),
            ("ENV API_TOKEN aB3dE6gH9j", "ENV API_TOKEN [REDACTED:env-credential]"),
            (
                "machine h login me password hunter2",
                "machine h login me password [REDACTED:generic-assignment]",
            ),
            ("env[\"API_TOKEN\"] = \"abcdef\"", "env[\"API_TOKEN\"] = \"[REDACTED:generic-assignment]\""),
            ("apiKey: string = 'abcdef'", "apiKey: string = '[REDACTED:generic-assignment]'"),
            ("password: hunter2!", "password: [REDACTED:generic-assignment]"),
            ("password = 'correct horse'", "password = '[REDACTED:generic-assignment]'"),
            ("SERVICE_TOKEN = \"a1b2c3d4e5\"", "SERVICE_TOKEN = \"[REDACTED:generic-assignment]\""),
        ] {
            assert_eq!(redacted(text), expected);
        }
        let mut value = "hunter2!".to_owned();
        assert_eq!(redact_value_of("db_password", &mut value), 1);
    }

    #[test]
    fn code_prose_and_placeholders_are_left_alone() {
        for text in [
            "token = self.token",
            "fixed in 9fceb02d0ae598e95dc970b74767f19372d61af8",
            "let token = lexer.next_token(2); password: Option<String>,",
            "API_KEY=$OPENAI_API_KEY SERVICE_TOKEN=${TOKEN} DB_PASSWORD=<password> APP_SECRET=...",
            "GOOGLE_APPLICATION_CREDENTIALS=/etc/gcp/key.json MAX_TOKENS=4096",
            "the password is stored in the vault; token: expired",
            "a bearer authentication-scheme for task-management-application-server",
            "postgres://app:${DB_PASS}@db/main, http://host:8080/a@b and git@host:me/repo",
            "a file that starts with -----BEGIN PRIVATE KEY----- is PKCS#8",
            "rotated the token: 2027-01-31",
            "Unexpected token: T_STRING1, existingSecret: postgres-auth-v2, secret: prod/db/main2",
            "PRIVATE_KEY=id_ed25519 and secret=arn:aws:secretsmanager:eu-west-1:1234:secret:db",
            "mysql -u root -p shop, then curl -u $USER:$PASS localhost",
        ] {
            assert_eq!(redacted(text), text);
        }
    }
}
