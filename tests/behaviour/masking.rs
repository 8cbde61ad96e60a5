//! What is taken for a secret, and what is not. Every secret here is made up.

use metrics_core::mask::{self, Ids};
use serde_json::{Value, json};

use crate::assert_holds;

/// Each `«…»` is a secret, and all else must stay.
pub const SECRETS: &[&str] = &[
    "«ghp_Zq7Lk20123456789abcdef» «AKIAZQ7LK20123456789» «sk-ant-api03-Zq7Lk20123456789abcdef»",
    "«glpat-Zq7Lk20123456789abcd», «dckr_pat_Zq7Lk20123456789abcdef» and «hvs.Zq7Lk20123456789abcdef».",
    "智谱的是«0f3a9c1e5b7d2468ace013579bdf0f3a.Zq7Lk20123456789»，别外传",
    "«eyJZq7Lk20123.eyJZq7Lk2.Zq7Lk2»",
    "Authorization: Bearer «Zq7Lk2» and Authorization: Basic «Zq7Lk2==»",
    "https://me:«Zq7@Lk2»@example.test/x https://«Zq7Lk20123456789abc»@example.test",
    "export OPENAI_API_KEY=«Zq7Lk2» && DB_PASS=«Zq7Lk2» SECRET_KEY_BASE=«Zq7Lk2» make",
    "password=«Zq7;Lk2,Xw9'Vb3»; next",
    r#""storePassword": "«Zq7 Lk2»", "keyAlias": "debugKey""#,
    r#"{\"keyPassword\":\"«Zq7Lk2»\",\"a\":1}"#,
    r#"{"credentials":{"password":"«Zq7Lk2»"}}"#,
    "keyPassword '«Zq7Lk2»'\nstorePassword \"«Zq7 Lk2»\"\n",
    "<password>«Zq7Lk2»</password> <string name=\"api_key\">«Zq7Lk2»</string>",
    r#"<meta-data android:name="x.API_KEY" android:value="«Zq7Lk2»"/>"#,
    r#"buildConfigField "String", "API_KEY", "«\"Zq7Lk2\"»""#,
    "\x1b[32mkeyPassword\x1b[0m: «Zq7Lk2»\x1b[0m",
    "**keyPassword**: `«Zq7Lk2»`",
    "headers['api-key'] = '«Zq7Lk2»'",
    "Cookie: «a=b; id=Zq7Lk2»",
    // opencode's `auth.json`.
    "{\n  \"zai\": {\n    \"type\": \"api\",\n    \"key\": \"«Zq7Lk2»\"\n  }\n}",
    r#"{"a":{"type":"oauth","refresh":"«Zq7Lk2»","access":"«Xw9Vb3»","expires":1}}"#,
    r#"12:     "refresh": "«rt_Zq7Lk2Xw9»","#,
    "密码：«Zq7Lk2»，密钥: «Xw9Vb3»。签名密码是«Zq7Lk2»，口令为 \"«Xw9 Vb3»\"",
    "mysql -u root -p«Zq7Lk2» shop; mysqldump -h db -p'«Zq7 Lk2»' shop",
    "sshpass -p «Zq7Lk2» ssh -p 22 host",
    "docker login -u me -p «Zq7Lk2» registry.test\ndocker login -p «Xw9Vb3»",
    "redis-cli -h db -a «Zq7Lk2» ping\ncurl -s -u me:«Zq7Lk2» https://example.test",
    // Android's and HarmonyOS's signing tools.
    "keytool -genkey -storepass «Zq7Lk2» -keypass \"«Xw9 Vb3»\" -deststorepass «Zq7Lk2»",
    "apksigner sign --ks a.jks --ks-pass «pass:Zq7Lk2» --key-pass=«pass:Xw9Vb3» app.apk",
    "./gradlew -Pandroid.injected.signing.store.password=«Zq7Lk2» assembleRelease",
    "java -jar hap-sign-tool.jar sign-app -keyPwd «Zq7Lk2» \\\n  -keystorePwd \\\n «Xw9Vb3» -issuerKeyPwd \"«Zq7Lk2»\"",
    r#"["-keyAlias", "debug", "-keyPwd", "«Zq7Lk2»"]"#,
    "openssl pkcs12 -passout pass:«Zq7Lk2» -in a.p12",
    "env:\n  - name: MODE\n    value: fast\n  - name: DB_PASSWORD\n    value: «Zq7Lk2»\n",
    "7: - name: API_TOKEN\n8:   value: \"«Zq7Lk2»\"",
    r#"{"name":"keyPassword","value":"«Zq7Lk2»"}"#,
    "password: |\n  «Zq7 Lk2»\nuser: me",
    "db:\n  password: «Zq7» «horse» «Lk2» # old\n  user: me\n12: storePassword=«Xw9» «Vb3»\r\nkeyAlias=debug",
    "env:\napp.yml:12:  POSTGRES_PASSWORD: «Zq7» «mañana+Lk2» «it's»\ndb.password = «Xw9» «Vb3»\nsmtp_password=«Xw9» «Vb3»",
    "PGPASSWORD=«Zq7Lk2» psql shop\npassword=«Zq7Lk2» ./sign.sh\nThe password: «Zq7Lk2» was refused",
    "//registry.test/:_auth=«Zq7Lk2==»\n//registry.test/:_authToken=«Xw9Vb3»\n_password=«Zq7Lk2»",
    r#"{"auths":{"registry.test":{"auth":"«Zq7Lk2Xw9Vb3»"}}}"#,
    "https://hooks.slack.com/services/«T0Zq7/B0Lk2/Xw9Vb3» https://open.feishu.cn/open-apis/bot/v2/hook/«7c1e-Zq7Lk2»",
    "https://maps.test/v1?key=«Zq7Lk2»&zoom=3 https://a.test/?x=1&sig=«Xw9%2BVb3»",
    "machine git.test login me password «Zq7Lk2»",
    // Passwords that look a little like code.
    "password: «CorrectHorse», user: me\nPOSTGRES_PASSWORD: «password»\ndb.password = «john.doe»\ntoken = «Summer(2024)»",
    "local token=«hunter»; PASSWORD=«this.one» run; password: «$ECRET123»; secret: «MonKey»",
    "const password = '«hunter»'; val token: String = \"«BinaryLike»\"; this.secret = «123456»",
];

const HARMLESS: &[&str] = &[
    "function sign(password: BinaryLike, privateKey: KeyObject): void; secret: NodeJS.ArrayBufferView;",
    "fun login(password: CharArray, token: Flow<String>?) { val apiKey: Credential = stored }",
    "@State password: ResourceStr = ''; token?: Session\nthis.password = password\nconst apiKey = parsed.key || other",
    "login({ password: form.password, token: tokens[index], apiKey: BuildConfig.MAPS, getToken: async () => 1 })",
    "self.timerToken = (self.timerToken or 0) + 1\nif timerToken == other then timerToken = 0 end",
    "API_KEY=your_api_key OPENAI_API_KEY=sk-... run --api-key <key> https://a.test/?api_key=$API_KEY_V2",
    "key: 'X-Frame-Options', key:1850804422 (TOKEN=[masked])",
    "../../../ShadowRunnerExtra/UGCProjects/Game2/Script/Blueprint/UIMainPanel.lua\nDone",
    "max_tokens: 4096, a task-runner-configuration-file, the password field, src/home/page.ets",
    "sk-learn-experiments-archive npm_config_registry_mirror",
    r#"{"key": "app_title_text", "access": "restricted", "token": null, "auth": "required"}"#,
    "login(password: string, token?: string) { credentials: { } }",
    "docker run -p 8080:80 app; mysql -P 3306 -p shop; mkdir -p a/b; ssh -p 22 host",
    "export TOKEN=${GITHUB_TOKEN} PWD=/work; docker login --password-stdin",
    "> hvigor Finished :token:default@CompileArkTS... after 2 s\n> Task :secret:compileKotlin FAILED",
    r#"{"summary":"wrong password:","type":"token","status":"failed"}"#,
    "Unexpected token 'export' (arkts-syntax)\nEnter the keystore password: BUILD FAILED in 2 s",
    "请输入密码，密码是否正确 the bearer of responsibility",
    "3f786850e387550fdab836ed7e6dc881de23001b3f786850e387550fdab836ed\nDone",
    "/entry/src/main/ets/components/settings/AccountSettingsPageView/\nDone",
];

/// The text, and what masking should make of it.
pub fn unmark(marked: &str) -> (String, String) {
    let pieces = marked.split(['«', '»']).enumerate();
    (
        marked.replace(['«', '»'], ""),
        pieces.map(|(index, piece)| if index % 2 == 1 { mask::MASK } else { piece }).collect(),
    )
}

/// Lines that look like those of a key.
pub fn key_lines(count: usize) -> Vec<String> {
    let alphabet = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let line = |line: usize| (0..64).map(|index| char::from(alphabet[(index * (2 * line + 7) + line) % 64])).collect();
    (0..count).map(line).collect()
}

#[track_caller]
fn check(marked: &str) {
    let (text, expected) = unmark(marked);
    assert_eq!(mask::text(&text), expected);
    assert_eq!(mask::text(&expected), expected, "masking twice");
}

#[test]
fn a_secret_is_masked_and_its_neighbours_are_not() {
    SECRETS.iter().chain(HARMLESS).for_each(|marked| check(marked));
}

#[test]
fn a_passphrase_is_masked_whole_in_a_command_unless_its_next_word_is_a_program() {
    for marked in ["password=«Zq7Lk2» make test", "cat > a.yml <<E\npassword: «Zq7» «Lk2»\nE"] {
        let (command, masked) = unmark(marked);
        let mut input = json!({ "command": command });
        mask::json(&mut input, Ids::Keep);
        assert_eq!(input["command"], masked);
    }
}

#[test]
fn a_name_is_found_beyond_a_type_or_a_lookup_or_after_its_value() {
    for text in [
        r#"const apiKey: string = "Zq7Lk2""#,
        r#"keyPassword = env("K") ?: "Zq7Lk2""#,
        "- value: Zq7Lk2\n  name: DB_PASSWORD",
    ] {
        assert!(!mask::text(text).contains("Zq7"), "{text}");
    }
}

#[test]
fn no_line_of_a_private_key_stays_however_it_is_cut_and_printed() {
    let mut lines = vec!["-----BEGIN RSA PRIVATE KEY-----".to_owned()];
    lines.extend(key_lines(6));
    lines.extend(["Zq7Lk2Xw9==".into(), "-----END RSA PRIVATE KEY-----".into()]);
    let margins: [fn(usize) -> String; 7] = [
        |_| String::new(),
        |_| "    ".into(),
        |_| "+".into(),
        |number| format!("{number}: "),
        |number| format!("{number:05}| "),
        |number| format!("{number:6}\t"),
        |number| format!("certs/key.pem:{number}:"),
    ];
    for (margin, line_break) in
        margins.iter().flat_map(|margin| ["\n", "\r\n", "\\n", "\\\\n"].map(|end| (margin, end)))
    {
        let printed: Vec<_> = lines.iter().enumerate().map(|(index, line)| margin(index + 1) + line).collect();
        let whole = printed.join(line_break);
        let inside = |line: usize| whole.find(&lines[line]).unwrap() + 30;
        let cuts = [
            whole.clone(),
            whole[inside(2)..].into(),
            whole[inside(6)..].into(),
            whole[..inside(1)].into(),
            whole[inside(2)..inside(5)].into(),
            format!("{}\n[… 99 bytes cut …]\n{}", &whole[..inside(2)], &whole[inside(4)..]),
        ];
        for cut in cuts {
            let masked = mask::text(&format!("the key is\n{cut}\nBUILD FAILED in 3 s")).into_owned();
            let mut pieces = lines[1..8].iter().flat_map(|line| (0..line.len() - 6).map(|at| &line[at..at + 6]));
            assert_eq!(pieces.find(|piece| masked.contains(piece)), None, "{masked}");
            assert!(masked.starts_with("the key is\n") && masked.ends_with("\nBUILD FAILED in 3 s"), "{masked}");
        }
    }
}

#[test]
fn json_in_a_text_is_still_json() {
    let key = key_lines(2).join("\n");
    let inner =
        json!({ "pin_secret": 1234, "token": "a\"b", "note": "password=a\\b\"", "pem": format!("Zq7\n{key}\nLk2=") });
    let outer = json!({ "status": "failed", "password": 5678, "inner": inner.to_string(), "last_token": 9 });
    let masked: Value = serde_json::from_str(&mask::text(&outer.to_string())).unwrap();
    assert_holds!(masked, { "status": "failed", "password": "[masked]", "last_token": "[masked]" });
    assert_holds!(serde_json::from_str::<Value>(masked["inner"].as_str().unwrap()).unwrap(), {
        "pin_secret": "[masked]", "token": "[masked]", "pem": "[masked]\n[masked]\n[masked]\n[masked]",
    });
}

#[test]
fn members_are_masked_by_name_and_ids_and_counts_are_not() {
    let id = "sk-Zq7Lk20123456789abcdef";
    let mut value = json!({ "callID": id, "moduleMs": { "token": 5 }, "input": {
        "id": id, "password": 1234, "env": [{ "name": "DB_PASSWORD", "value": "a" }, { "name": "MODE", "value": "b" }],
        "login": { "type": "api", "key": "a" }, "key": "title", "args": ["-keyPwd", "a b", "-in", "c"], id: 1,
    } });
    assert!(mask::json(&mut value, Ids::Keep));
    assert_holds!(value, { "callID": id, "moduleMs": { "token": 5 }, "input": {
        "id": "[masked]", "password": "[masked]", "env": [{ "value": "[masked]" }, { "value": "b" }],
        "login": { "key": "[masked]" }, "key": "title", "args": ["-keyPwd", "[masked]", "-in", "c"], "[masked]": 1,
    } });
}
