"""Files whose names mark credentials are read only if the user says so."""

import json
import zipfile

import pytest

from support.trees import write

SECRET = "TOKEN=dummy-hunter2\n"
WITHHELD = [
    *[".env", ".env.local", ".ENV.production", "a/prod.env", ".env.bak", ".envrc", ".netrc", ".npmrc", ".pgpass"],
    *["id_rsa", "a/id_ed25519_work", "tls/server.key", "tls/privkey.pem", "tls/ca-key.pem", "a.p12", "id_rsa.gz"],
    *[".aws/credentials", ".ssh/deploy", ".kube/config", ".git-credentials", "secrets.yaml", "client_secret_1.json"],
]
READ = [
    *[".env.example", ".env.local.sample", "example.env", "id_rsa.pub", ".ssh/config", "tls/cert.pem", "public.key"],
    *["env.py", "credentials.py", "secrets.md", "keys.txt", ".environment", "venv/.env/site.py", "a.keys"],
]


def test_names_decide(server, workspace):
    write(workspace, {".git/HEAD": "", **dict.fromkeys(WITHHELD, SECRET), **dict.fromkeys(READ, "plain")})
    for name in WITHHELD:
        assert "--allow-read" in server.fail("read_file", path=name), name
    assert "Skipped as credentials: .ENV.production, .aws/credentials" in server.call("load_file", path=".")
    assert server.run("files()") == repr(sorted(READ))


@pytest.mark.parametrize("is_work_tree", [True, False])
def test_no_tool_reads_them(server, workspace, is_work_tree):
    write(workspace, {".env": SECRET, "id_rsa": SECRET, "a.txt": "TOKEN", ".git/HEAD" if is_work_tree else "b": ""})
    (workspace / "notes.txt").symlink_to(".env")
    for path in [".env", "notes.txt", "./id_rsa"]:
        assert "marks credentials" in server.fail("read_file", path=path)
        assert "marks credentials" in server.fail("load_file", path=path, format="text")
        found = server.json("rg_search", pattern="TOKEN", paths=path)
        assert found["total"] == 0
        assert "Skipped as credentials" in found["notices"][0]
    assert "credentials: .env." in server.fail("load_file", path=".en*")
    assert "credentials: .env, id_rsa." in server.call("load_file", path="*")
    assert "hunter2" not in server.run("ctx")
    assert "hunter2" not in server.call("rg_search", pattern="TOKEN", glob=".env")
    assert "credentials: .env, id_rsa." in server.call("load_workspace_manifest", include_hidden=True, context_id="m")
    assert "id_rsa" not in server.run("ctx", context_id="m")


def test_a_link_with_such_a_name_counts(server, workspace):
    write(workspace, {"settings": SECRET})
    (workspace / ".env").symlink_to("settings")
    assert "marks credentials" in server.fail("read_file", path=".env")


def test_archives_withhold_them_unless_granted(serve, workspace):
    with zipfile.ZipFile(workspace / "a.zip", "w") as archive:
        archive.writestr("keys/id_rsa", SECRET)
        archive.writestr("a.txt", "plain")
    server = serve("--enable-actions")
    assert "credentials: keys/id_rsa." in server.call("load_file", path="a.zip")
    assert "credentials: a.zip/keys/id_rsa." in server.call("load_file", path=".")
    assert server.run("ctx") == repr("plain\n")
    assert " in 2 files" in serve("--enable-actions", "--allow-read", "a.zip").call("load_file", path="a.zip")


@pytest.mark.parametrize("grant", [["--allow-read", "a/id_rsa"], ["--allow-read", "a"], ["--load", "key=a/id_rsa"]])
def test_the_user_can_grant_one(serve, workspace, grant):
    write(workspace, {"a/id_rsa": SECRET, "b/id_rsa": SECRET})
    server = serve("--enable-actions", *grant)
    assert "hunter2" in server.call("read_file", path="a/id_rsa")
    assert [hit["path"] for hit in json.loads(server.call("rg_search", pattern="TOKEN"))["matches"]] == ["a/id_rsa"]
    assert "marks credentials" in server.fail("read_file", path="b/id_rsa")


def test_a_file_on_the_command_line_is_the_users_but_not_all_of_a_folder(aleph, workspace):
    write(workspace, {"prod.env": SECRET, "a.txt": "plain"})
    assert "hunter2" in aleph("exec", "prod.env", "-c", "print(ctx)").stdout
    folder = aleph("exec", ".", "-c", "print(ctx)")
    assert folder.stdout.strip() == "plain"
    assert "credentials: prod.env" in folder.stderr
