#compdef bsdecode
# zsh completion for bsdecode. Every word that it offers is read from the program's --help.

# Sets $help to the lines of the help of the command $1, if any, with each entry on one line.
_bsdecode_read_help() {
    local text=$(${(Q)program/#\~/$HOME} "$@" --help 2>/dev/null)
    help=("${(@f)${text//$'\n'   ##/ }}")
}

# Sets $reply to the entries of the section that has the heading $1.
_bsdecode_section() {
    local -i first=${help[(i)$1*:]}+1
    reply=(${${help[first,${help[(ib:first:)]}]}#  })
}

# Completes the terms of the section that has the heading $1.
_bsdecode_terms() {
    local -a reply
    _bsdecode_section $1
    reply=("${(@)reply/  ##/:}")
    _describe -t ${1:l} ${1:l} reply
}

# Sets $action to what completes the option $1, given its argument $2 and its description $3.
_bsdecode_action() {
    local -a reply
    # The argument may be a list, as in "yes|no", or the description, as in "a, b (why) or c".
    local list=${${3// \([^\)]#\)}//(,| or) /|}
    [[ $2 == *\|* ]] && list=$2
    case $1:$2 in
    --view:*) action='{_bsdecode_terms Views}' ;;
    --to:*) action='{_bsdecode_terms Kinds}' ;;
    --fields:*)
        _bsdecode_section Fields
        action="{compset -P '*[,\\:+]'; compadd -- ${reply//,}}"
        ;;
    *:(FILE|PATH)*) action=_files ;;
    *:DIR) action='_files -/' ;;
    *)
        action=' '
        [[ $list == *\|* && $list != *' '* ]] && action="{compset -P '*,'; compadd -- ${list//|/ }}"
        ;;
    esac
}

_bsdecode_options() {
    local entry action summary value
    local -a specs match mbegin mend
    for entry in $help; do
        [[ $entry == (#b)'  '(-?', '|)(--[^ ]##)' '([^ ]#)' '##([^ ]*) ]] || continue
        local letter=${match[1]%, } name=$match[2] argument=$match[3] description=$match[4]
        summary="[${description//\]/\\]}]"
        value=
        if [[ -n $argument ]]; then
            _bsdecode_action $name $argument $description
            value=":${argument//:/\\:}:$action"
        fi
        specs+=("*$name${argument:+=}$summary$value")
        [[ -n $letter ]] && specs+=("*$letter${argument:++}$summary$value")
    done
    _arguments -s -S $specs '*:recording:_files'
}

local program=$words[1]
local -a help
if (( CURRENT == 2 )) && [[ $PREFIX == -* ]]; then
    compadd -- --help --version
elif (( CURRENT == 2 )) || [[ $CURRENT == 3 && $words[2] == help ]]; then
    _bsdecode_read_help
    _bsdecode_terms Commands
else
    _bsdecode_read_help $words[2]
    shift words
    (( CURRENT-- ))
    _bsdecode_options
fi
