"""Every credential here is made up, and built from parts so that no scanner takes it for real."""

import json
from base64 import b64encode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mossbook.core.errors import InvalidInput
from mossbook.text.secrets import redact, redact_data

NOISE = "q7Zk2Lw9" + "Xb4Tn8Rc" + "1Vm6Hd3J" + "s5Pf0GyA" + "u2Ke7NiB"
WORD = "hunt" + "er22"
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))

TOKENS = [
    ("openai-key", "sk-" + NOISE),
    ("openai-key", "sk-" + "proj-" + NOISE + "_" + NOISE),
    ("anthropic-key", "sk-" + "ant-api03-" + NOISE),
    ("github-token", "ghp" + "_" + NOISE[:36]),
    ("github-token", "github" + "_pat_" + NOISE),
    ("gitlab-token", "glpat" + "-" + NOISE[:20]),
    ("aws-key-id", "AK" + "IA" + NOISE[:16].upper()),
    ("google-key", "AI" + "za" + NOISE[:35]),
    ("slack-token", "xox" + "b-1234567890-" + NOISE[:24]),
    ("stripe-key", "sk_" + "live_" + NOISE[:24]),
    ("npm-token", "npm" + "_" + NOISE[:36]),
    ("pypi-token", "pypi" + "-AgEI" + NOISE * 2),
    ("huggingface-token", "hf" + "_" + NOISE[:34]),
    ("jwt", ".".join(["ey" + "J" + NOISE[:17], "ey" + "J" + NOISE, NOISE])),
    ("private-key", f"{BEGIN}\n{NOISE}\n{NOISE}\nAb==\n{END}"),
    ("private-key", f"{BEGIN}\\n{NOISE}\\n{NOISE}\\n{END}"),
    ("private-key", f"{BEGIN}\r\nProc-Type: 4,ENCRYPTED\r\n\r\n{NOISE}\r\n{END}"),
    ("private-key", f"{BEGIN}\n{NOISE}\n{NOISE}"),
]
IN_CONTEXT = [
    ("password", "postgresql://app:§@db.internal:5432/app", "p@ss" + "w0rd!"),
    ("password", "password: §", "@" + NOISE[:11]),
    ("password", "redis://:§@localhost", WORD),
    ("password", "Server=db;User Id=sa;Password=§;Encrypt=true", "sword" + "fish"),
    ("password", "jdbc:mysql://db/app?password=§&ssl=true", WORD),
    ("password", "DB_PASSWORD=§\nDEBUG=1", "sword" + "fish"),
    ("password", '{"password": "§", "user": "app"}', "correct horse 9!x"),
    ("password", '{\\"password\\": \\"§\\"}', WORD),
    ("password", "The wifi password is §.", WORD),
    ("password", "**Password:** `§`", WORD),
    ("password", "<password>§</password>", WORD),
    ("password", "login --password § --verbose", WORD),
    ("password", "curl -u admin:§ localhost", WORD),
    *(
        ("password", around, "sword" + "fish")
        for around in (
            *("DB_PASSWORD_PROD=§", "- name: DB_PASSWORD\n  value: §\n", "POSTGRES_PASSWORD: §\n"),
            *('{"name": "DB_PASSWORD", "value": "§"}', '<add key="SmtpPassword" value="§"/>'),
            *("CREATE ROLE app LOGIN PASSWORD '§';", "alter user app with password '§'"),
            *(
                "CREATE USER 'a'@'%' IDENTIFIED BY '§';",
                "mysql -u root -p§ app",
                "sshpass -p '§' ssh -p 22 h",
            ),
            *("docker login -u ci -p § registry", "redis-cli -h db -a § ping", "sqlcmd -U sa -P §"),
            *("machine api.test login ci password §", "machine api.test\r\n  login ci\r\n  password §\r\n"),
            *("db.test:5432:app:app:§", "app:§@tcp(db:3306)/app", "spring.datasource.password=§"),
            *(
                "openssl pkcs12 -passin pass:§",
                "htpasswd -bc .htpasswd ci §",
                "requirepass §",
                "x --password=§",
            ),
            *("echo § | docker login --password-stdin", 'get(url, auth=("ci", "§"))', "keytool -storepass §"),
            *('ConvertTo-SecureString "§" -AsPlainText', "echo 'root:§' | chpasswd", "sqlplus scott/§@orcl"),
        )
    ),
    *(
        ("password", around, WORD)
        for around in (
            *(
                "The password for the staging database is §.",
                "password for admin@db.test: §",
                "数据库密码是§。",
            ),
            *(
                "I changed the password to § today",
                "user admin, pass: §",
                "log in with password §",
                "pw: §",
                "use § as the password",
                "the password's §",
                "PASSWORD = N'§'",
                'variable "db_password" {\n default = "§"',
                "rabbitmqctl add_user ci §",
                'getConnection(url, "ci", "§")',
                "creds: admin / §.",
            ),
            *(
                'os.getenv("DB_PASSWORD", "§")',
                'user.setPassword("§")',
                'if password == "§":',
                "dbPasswordEu: §",
            ),
            *("| password | § |", "password: |\n  §\n", "${DB_PASSWORD:-§}", "PASSWORD_BILLING_2=§"),
        )
    ),
    *(("password", "postgres://app:§@db/app", each) for each in ("ab/" + WORD, "a@b/" + WORD, "/a#" + WORD)),
    ("password", "https://ci:§@registry.test/pkg@1.2", WORD),
    ("password", "The wifi passphrase is §.", "-".join(["maple", "otter", "violin"])),
    ("secret", "data:\n  url: §\nkind: Secret", b64encode(WORD.encode()).decode()),
    ("basic-auth", '{"auth": "§"}', b64encode(f"app:{WORD}".encode()).decode()),
    ("token", "Cookie: theme=dark; sessionid=§; a=b", NOISE),
    ("token", "git clone https://§@git.test/app", NOISE),
    ("token", "The token for the CI bot is §", NOISE),
    ("api-key", "API_KEY_STAGING=§", NOISE),
    ("api-key", "maps_key: §", NOISE),
    ("api-key", "export API_KEY=§", NOISE[:12]),
    ("api-key", "x-api-key: §", "3f2b8c1e-9a4d-" + "4e7f-b6c5-0d1e2f3a4b5c"),
    ("api-key", "Client(apiKey='§')", NOISE),
    ("secret", 'client_secret: str = "§"', NOISE),
    ("token", 'env["DEPLOY_TOKEN"] = "§"', NOISE),
    ("aws-secret", "aws_secret_access_key = §", NOISE[:20] + "/+" + NOISE[22:]),
    ("bearer-token", "Authorization: Bearer §", NOISE),
    ("basic-auth", "Authorization: Basic §", b64encode(f"app:{WORD}".encode()).decode()),
    ("webhook", "https://hooks.slack" + ".com/services/§", "T0123ABCD/B0123ABCD/" + NOISE[:24]),
]
ORDINARY = [
    *(
        "PASSWORD_RESET_TIMEOUT=259200",
        "second pass: dedupe2",
        "docker run --name mongo -p 27017:27017 mongo",
    ),
    *("use argon2id as the password hash", "run mysql with -pipe"),
    *('Moved("HTTPPasswordMgr", "urllib2")', "ssh://687fb701029421ae5549d998@jobs.test"),
    *(
        "PARTITION_KEY=tenant_2024_eu_west_1",
        "The secret is base64url-encoded",
        "The password is SHA-256 hashed",
    ),
    *(
        "PASSWORD_MIN_LENGTH=12345",
        "DB_PASSWORD_FILE=/run/secrets/db1",
        "PASSWORD_STRENGTH=strong",
        "mysql -p app",
    ),
    *(
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:",
        "docker run -p 8080:80 app",
        "ssh -p 2222 host",
    ),
    *(
        "The password for staging is in 1Password",
        "The password for staging is case-sensitive",
        "tests pass: 12/12",
    ),
    *("https://registry.test:443/@scope/pkg", '["password", "address1"]', "see the password ticket SEC-1234"),
    *("OBJECT_KEY=exports/2024/q1/a8f3c.csv", f"public key: {NOISE}", f"SECRET_ID={NOISE}", "mkdir -p a/b"),
    *("kind: Secret\n---\nkind: ConfigMap\ndata:\n  build: a8F3k2Lq", "token = getOAuth2AccessClient"),
    *("The user is identified by 'email'", "curl -u 1000:1000 x", "ALTER ROLE app PASSWORD '<password>'"),
    *("commit 9fceb02d0ae598e95dc970b74767f19372d61af8", "id 3f2b8c1e-9a4d-4e7f-b6c5-0d1e2f3a4b5c"),
    *("token = get_token()", "password: str", "API_KEY=${API_KEY}", "API_KEY=$OPENAI_API_KEY"),
    *("the token limit is 4096", "max_tokens=4096", "api_key='your-api-key-here'", "password=<password>"),
    *("The password is required.", "password = form.password", "password=password1", "PWD=/home/app/src"),
    *('{"password": "Enter your password"}', "private_key: rsa.RSAPrivateKey", "secret: oauth2-client"),
    *("api(token=token).assign_group(item)", 'api_key = os.environ["API_KEY"]', "password: bcrypt"),
    *("postgres://user:password@host/db", "http://localhost:8010/a@b", "git@host:team/app.git"),
    *("password = @password1", "password: *db_password", "token = &accessToken"),
    *("the bearer of bad news", "basic understanding", "Bearer YOUR_ACCESS_TOKEN", "sk-" + "x" * 40),
    *("task-queue-with-a-very-long-name-2", "npm_config_registry_override_setting", "first_pass=True"),
    *(f"A key file starts with {BEGIN} and goes on.", f"next_page_token={NOISE}", "tokenizer: bert-base-v2"),
    *('PASSWORD=getpass("Password: ")', "if password == other1:", "password: process.env.DB_PASSWORD"),
]


@pytest.mark.parametrize("around", ["§", "Use §, then stop.", '{"note": "a\\n§"}', "密钥是§。"])
@pytest.mark.parametrize("index", range(len(TOKENS)))
def test_tokens_go_and_their_surroundings_stay(index, around):
    kind, token = TOKENS[index]
    assert redact(around.replace("§", token)) == (around.replace("§", f"[REDACTED:{kind}]"), [kind])


@pytest.mark.parametrize(("kind", "around", "secret"), IN_CONTEXT, ids=[row[1] for row in IN_CONTEXT])
def test_secrets_known_by_their_context(kind, around, secret):
    clean = around.replace("§", f"[REDACTED:{kind}]")
    assert redact(around.replace("§", secret)) == (clean, [kind])
    assert redact(clean) == (clean, [])


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == (text, [])


def test_data_is_cleaned_at_any_depth_without_changing_the_original():
    data = {"db": [{"Password": "sword" + "fish", "port": 5432, "note": TOKENS[0][1]}], "token": "word"}
    before = json.dumps(data)
    entry = {"Password": "[REDACTED:password]", "port": 5432, "note": "[REDACTED:openai-key]"}
    assert redact_data(data) == ({"db": [entry], "token": "word"}, ["password", "openai-key"])
    assert json.dumps(data) == before


def test_a_value_beside_its_name_is_cleaned():
    pairs = [{"name": "DB_PASSWORD_PROD", "value": WORD}, {"name": "DB_HOST", "value": "db1234"}]
    assert redact_data(pairs)[0] == [{**pairs[0], "value": "[REDACTED:password]"}, pairs[1]]


def test_secret_keys_keep_their_entries():
    clean, _ = redact_data({TOKENS[0][1]: 1, TOKENS[1][1]: 2})
    assert clean == {"[REDACTED:openai-key]": 1, "[REDACTED:openai-key] 2": 2}


def test_endless_nesting_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(InvalidInput, match="nested"):
        redact_data(loop)


PIECES = [token for _, token in TOKENS] + [NOISE, WORD, "password", "token", "Bearer ", "://", *"=:@\"' \n\\"]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=10).map("".join))
def test_redacting_twice_changes_nothing_more(text):
    clean, kinds = redact(text)
    assert bool(kinds) == (clean != text)
    assert redact(clean) == (clean, [])
