import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

WRITER = """
import sys
from mossbook import Mossbook
print("ready", flush=True)
sys.stdin.readline()
with Mossbook(sys.argv[1], settings={"model": "none"}) as book:
    for number in range(int(sys.argv[3])):
        print(book.remember(f"Writer {sys.argv[2]} wrote {number}").memory.id, flush=True)
"""


def test_pitfall_01_eight_processes_create_and_write_at_once_and_some_are_killed(store, open_book):
    doomed = (0, 3, 6)
    writers = [
        subprocess.Popen(
            [sys.executable, "-c", WRITER, str(store), str(index), "5000" if index in doomed else "25"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for index in range(8)
    ]
    assert [writer.stdout.readline() for writer in writers] == ["ready\n"] * 8

    def follow(index):
        with writers[index] as writer:
            writer.stdin.close()
            ids = []
            for line in writer.stdout:
                ids += [line.strip()] * line.endswith("\n")
                if index in doomed and len(ids) == 5 + index:
                    writer.kill()
        assert index in doomed or (writer.returncode, len(ids)) == (0, 25)
        return ids

    with ThreadPoolExecutor(8) as pool:
        acknowledged = {each for ids in pool.map(follow, range(8)) for each in ids}
    book = open_book(settings={"model": "none"})
    assert len(acknowledged) >= 5 * 25 + 5 + 8 + 11
    assert acknowledged <= {hit.memory.id for hit in book.recall("", limit=10_000)}
    assert (len(book.spaces()), all(finding.ok for finding in book.doctor())) == (1, True)


def test_threads_share_one_book(book):
    def write_and_find(number):
        memory = book.remember(f"Thread wrote item{number}").memory
        book.remember("Everyone writes this")
        return book.recall(f"item{number}")[0].memory.id == memory.id

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(write_and_find, range(48)))
    assert book.count() == 49
