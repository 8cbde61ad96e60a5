//! Secrets that their own shape gives away.
//!
//! The prefixes include those of secretlint's recommended rules, version 12 (MIT, Copyright (c) 2020 azu). Lengths are
//! only lower bounds here, since a preview or a kill may have cut a token short.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{compile, is_plain};

/// Prefixes that ordinary names have too, as in `sk-learn-experiments` or `npm_config_registry`.
const COMMON_PREFIXES: &str = "[sr]k[-_]|(?:npm|hf|ntn|vc[piark])_|(?:pypi|xai|tvly|pplx|nvapi)-";
const SHAPES: &[&str] = &[
    // GitHub, Groq, Linear, Shopify, Grafana, Docker, Figma, DigitalOcean, Stripe, Supabase and Doppler.
    r"(?:gh[pousr]|github_pat|gsk|lin_api|shp(?:pa|ca|at|ss)|glsa|dckr_pat|figd|do[opr]_v1|whsec|sbp)_[A-Za-z0-9_-]{16,}",
    r"dp\.(?:pt|st)\.[A-Za-z0-9_.-]{16,}",
    // GitLab, Slack and Google.
    r"(?:gl(?:pat|dt|rt|ptt)|xox[a-z]|xapp|GOCSPX)-[A-Za-z0-9_.-]{9,}[A-Za-z0-9_-]",
    // Google, Alibaba Cloud, Tencent Cloud, Volcengine and Vault.
    r"(?:AIza|ya29\.|1//0|LTAI|AKID|AKLT|hv[sbr]\.)[A-Za-z0-9_-]{12,}",
    // AWS.
    r"(?:A3T[A-Z0-9]|A(?:KI|SI|GP|ID|RO|IP|NP|NV)A)[A-Z0-9]{16,}",
    // Grafana Cloud, 1Password, and a PEM file in base64, as Kubernetes keeps keys.
    r"(?:glc_|ops_ey|LS0tLS1CRUdJTi)[A-Za-z0-9+/=]{16,}",
    r"SG\.[A-Za-z0-9_-]{16,}\.[A-Za-z0-9_-]+",
    r"dapi[0-9a-f]{32}(?:-[0-9])?",
    r"AGE-SECRET-KEY-1[A-Z0-9]{16,}",
    // Zhipu.
    r"[0-9a-f]{32}\.[A-Za-z0-9]{16,}",
    // Telegram.
    r"(?:bot)?[0-9]{8,10}:AA[A-Za-z0-9_-]{16,}",
    // A JSON Web Token.
    r"eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{4,}(?:\.[A-Za-z0-9_-]*)*",
];

pub fn find(text: &str) -> Vec<Range<usize>> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let start = r"(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-F]{2})";
        compile(&format!("{start}(?:({})|((?:{COMMON_PREFIXES})[A-Za-z0-9_-]{{16,}}))", SHAPES.join("|")))
    });
    let token = |found: regex::Captures| {
        found.get(1).or(found.get(2).filter(|token| !is_plain(token.as_str()))).map(|token| token.range())
    };
    TOKEN.captures_iter(text).filter_map(token).collect()
}
