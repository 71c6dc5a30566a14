# shellcheck shell=bash
# bash completion for bsdecode. Every word that it offers is read from the program's --help.

# Prints the help of PROGRAM [COMMAND] with each entry on one line.
_bsdecode_help() {
    local help
    help=$("$@" --help 2>/dev/null)
    printf '%s\n' "${help//$'\n'   /}"
}

# Prints the body of the section of $help that has the heading $1.
_bsdecode_section() {
    sed -n "/^$1/,/^\$/s/^  //p" <<<"$help"
}

# Prints the values of the option $1, whose argument is called $2 and whose description is $3.
_bsdecode_values() {
    local list
    case $1 in
    --view) _bsdecode_section Views | cut -d ' ' -f 1 ;;
    --to) _bsdecode_section Kinds | cut -d ' ' -f 1 ;;
    --fields) _bsdecode_section Fields | tr -d , ;;
    *)
        # The argument may be a list, as in "yes|no", or the description, as in "a, b (why) or c".
        [[ $2 == *'|'* ]] && list=$2 || list=$(sed -E 's/ +\([^)]*\)//g; s/(,| or) +/|/g' <<<"$3")
        [[ $list == *'|'* && $list != *' '* ]] && echo "${list//|/ }"
        ;;
    esac
}

# Completes $current as a value of the option $1. Fails if that option takes none.
_bsdecode_complete_value() {
    local entry pattern='^  (-[[:alnum:]])?,? ?(--[^ ]+) ([^ ]+) +(.*)'
    while IFS= read -r entry; do
        [[ $entry =~ $pattern && ($1 == "${BASH_REMATCH[1]}" || $1 == "${BASH_REMATCH[2]}") ]] ||
            continue
        local values before=${current%"${current##*[,+]}"}
        case ${BASH_REMATCH[3]} in
        FILE* | PATH*) compopt -o default ;;
        DIR) compopt -o dirnames ;;
        *)
            values=$(_bsdecode_values "${BASH_REMATCH[@]:2}")
            mapfile -t COMPREPLY < <(compgen -P "$before" -W "$values" -- "${current#"$before"}")
            ;;
        esac
        return 0
    done <<<"$help"
    return 1
}

_bsdecode() {
    local program=${1/#\~/$HOME} current=$2 previous=$3 help words
    COMPREPLY=()
    # bash breaks words at = and :, so $3 is not the option in --view=NAME or in -F hw:LIST.
    local before_value=' (-[^ =]+)(=| +[^ -])[^ ]*$'
    [[ ${COMP_LINE:0:COMP_POINT} =~ $before_value ]] && previous=${BASH_REMATCH[1]}

    if ((COMP_CWORD == 1)) || [[ $COMP_CWORD == 2 && $previous == help ]]; then
        help=$(_bsdecode_help "$program")
        words=$(_bsdecode_section Commands | cut -d ' ' -f 1)
        [[ $current == -* ]] && words='--help --version'
    else
        help=$(_bsdecode_help "$program" "${COMP_WORDS[1]}")
        [[ $previous == -* ]] && _bsdecode_complete_value "$previous" && return
        if [[ $current != -* ]]; then
            compopt -o default
            return
        fi
        words=$(sed -nE 's/^  (-., )?(--[^ ]+).*/\2/p' <<<"$help")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _bsdecode bsdecode
