"""`write_file` with `mode="append"`, beside other writers."""


def test_two_servers_lose_no_line(serve, workspace):
    servers = {name: serve("--enable-actions") for name in "ab"}
    lines = [(name, f"{name}{number}\n") for number in range(200) for name in servers]
    calls = [servers[name].start("write_file", path="all.log", content=line, mode="append") for name, line in lines]
    assert not any(call.result(60).is_error for call in calls)
    assert sorted((workspace / "all.log").read_text().splitlines(keepends=True)) == sorted(line for _, line in lines)


def test_a_logger_that_holds_the_file_open_keeps_its_lines(server, workspace):
    with open(workspace / "app.log", "a", buffering=1) as logger:
        logger.write("first\n")
        server.call("write_file", path="app.log", content="second\n", mode="append")
        logger.write("third\n")
    assert (workspace / "app.log").read_text() == "first\nsecond\nthird\n"
