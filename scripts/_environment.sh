# Sourced by the other scripts. Sets $root and $python, and defines `install`, which makes .venv on first use.

root=$(CDPATH= cd -- "$(dirname -- "$0")/.." && pwd)

find_venv_python() {
    python="$root/.venv/bin/python"
    [ -x "$python" ] || python="$root/.venv/Scripts/python.exe"
}

make_venv() {
    for candidate in "${PYTHON:-python3}" python3.11 python3.12 python3.13 python3.14 python; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            "$candidate" -m venv "$root/.venv" && return
            rm -rf "$root/.venv"
            echo "Could not make .venv. On Debian and Ubuntu, install python3-venv." >&2
            exit 1
        fi
    done
    echo "Mossbook needs Python 3.11 or later. Install it, or name it in the variable PYTHON." >&2
    exit 1
}

need_venv() {
    find_venv_python
    [ -x "$python" ] || { make_venv; find_venv_python; }
}

# uv is several times quicker, if .venv has it. It does not read pip's settings, so pip follows if it fails.
add_packages() (
    cd "$root"
    set -- --quiet --constraint constraints.txt "$@"
    uv="$(dirname "$python")/uv"
    { [ -x "$uv" ] && "$uv" pip install --python "$python" "$@"; } || "$python" -m pip install "$@"
)

# install [EXTRAS]: does nothing while the dependencies are as it last installed them.
install() {
    need_venv
    stamp="$root/.venv/installed-${1:-}"
    wanted=$(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)
    grep -qsxF "$wanted" "$stamp"* && return  # an install with further extras will do
    echo "Installing Mossbook into .venv..." >&2
    add_packages --editable ".${1:+[$1]}" >&2
    echo "$wanted" >"$stamp"
}
