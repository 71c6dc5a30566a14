# shellcheck shell=bash
# Shared by the scripts in kernel/: Debian's source tree with the first N patches applied.
# The caller sets $here to the kernel/ directory and $work to a directory of its own.

: "${here:?}"
tarball=${BSDECODE_LINUX_TARBALL:-/usr/src/linux-source-6.12.tar.xz}
mapfile -t patches < <(printf '%s\n' "$here"/patches/*.patch | grep -v 'cover-letter\.patch$')
mapfile -t touched < <(sed -n 's|^+++ b/||p' "${patches[@]}" | sort -u)

# Status 2 tells a test that could not run from one that failed.
die() {
    echo "${0##*/}: $*" >&2
    exit 2
}

# require PACKAGE:COMMAND_OR_FILE...
require() {
    local need missing=()
    for need in "linux-source-6.12:$tarball" xz-utils:xz patch:patch "$@"; do
        [[ ${need#*:} == /* && -e ${need#*:} ]] || command -v "${need#*:}" >/dev/null ||
            missing+=("${need%%:*}")
    done
    ((${#missing[@]} == 0)) || die "missing packages; run: apt-get install ${missing[*]}"
}

require_toolchain() {
    require make:make gcc:gcc libc6-dev:/usr/include/stdio.h flex:flex bison:bison bc:bc \
        perl:perl gcc-powerpc64le-linux-gnu:powerpc64le-linux-gnu-gcc "$@"
}

require_bsdecode() {
    command -v "$1" >/dev/null || die "no program at $1; run: meson setup build && ninja -C build"
}

# extract DIRECTORY [FILE...]: the whole tree, or only those files of it.
extract() {
    local directory=$1 members=("${@:2}")
    mkdir -p "$directory"
    tar -I 'xz -T0' -xf "$tarball" -C "$directory" --strip-components=1 --no-same-owner \
        "${members[@]/#/linux-source-6.12/}" || die "cannot unpack $tarball"
}

# apply_patch DIRECTORY PATCH. Like `git am`, it allows moved lines but no changed context.
apply_patch() {
    patch -d "$1" -p1 --fuzz=0 --force --silent --no-backup-if-mismatch <"$2"
}

# Unpacks $work/linux once for each tarball. $work/stock keeps the files that the series changes.
unpack() {
    local stamp
    mkdir -p "${work:?}"
    work=$(realpath "$work")
    stamp="$(stat -Lc '%s %Y' "$tarball") ${touched[*]}"
    [[ -f $work/unpacked && $(<"$work/unpacked") == "$stamp" ]] && return
    [[ -f $work/unpacked || -z $(ls -A "$work") ]] ||
        die "$work holds other files; give --work an empty or new directory"

    echo "Unpacking $tarball in $work"
    : >"$work/unpacked"
    rm -rf "$work"/{linux,stock,perf,powerpc,x86,warnings-powerpc,warnings-x86}
    extract "$work/linux"
    mkdir "$work/stock"
    (cd "$work/linux" && cp --parents "${touched[@]}" "$work/stock")
    echo "$stamp" >"$work/unpacked"
}

# update SOURCE TARGET. A file that stays the same keeps its time, so make rebuilds the least.
update() {
    cmp -s "$1" "$2" || cp --remove-destination "$1" "$2"
}

# select_patches N
select_patches() {
    local patch file
    rm -rf "$work/staged"
    cp -r "$work/stock" "$work/staged"
    for patch in "${patches[@]:0:$1}"; do
        apply_patch "$work/staged" "$patch" || die "${patch##*/} does not apply"
    done
    for file in "${touched[@]}"; do
        update "$work/staged/$file" "$work/linux/$file"
    done
}

# kmake ARCH OUTPUT MAKE_ARGUMENT...
kmake() {
    local prefix=x86_64-linux-gnu-
    [[ $1 == powerpc ]] && prefix=powerpc64le-linux-gnu-
    KBUILD_BUILD_USER=bsdecode KBUILD_BUILD_HOST=bsdecode KBUILD_BUILD_TIMESTAMP=1970-01-01 \
        KBUILD_BUILD_VERSION=1 \
        make -s -j"${jobs:?}" -C "$work/linux" O="$work/$2" ARCH="$1" CROSS_COMPILE=$prefix "${@:3}"
}

# configure ARCH OUTPUT: tinyconfig plus rig/ARCH.config, every option of which must take effect.
configure() {
    local wanted=$here/rig/$1.config output=$work/$2 dropped
    cmp -s "$wanted" "$output/wanted.config" && return
    mkdir -p "$output"
    { kmake "$1" "$2" tinyconfig && cat "$wanted" >>"$output/.config" &&
        kmake "$1" "$2" olddefconfig; } >"$output/config.log" 2>&1 ||
        die "cannot configure the kernel; see $output/config.log"
    dropped=$(grep ^CONFIG_ "$wanted" | grep -vxFf "$output/.config") &&
        die "the kernel's configuration lacks: $dropped"
    cp "$wanted" "$output/wanted.config"
}

# set_option --NAME VALUE sets $NAME.
set_option() {
    [[ -n ${2-} ]] || die "$1 needs a value"
    [[ $1 != --jobs || $2 =~ ^[1-9][0-9]*$ ]] || die "--jobs needs a positive number"
    printf -v "${1#--}" %s "$2"
}

# The calling script's opening comment is its help.
show_help() {
    sed -n '2,/^[^#]/s/^# \?//p' "$0"
}
