    local label line=${COMP_LINE:0:COMP_POINT}
    line=${line:-${COMP_WORDS[*]}}
    COMPREPLY=()
    # A label is an agent's text, so it never passes through compgen, which would expand it.
    while IFS= read -r label; do
        if [[ ${line%"$2"} != *[\'\"] ]]; then
            COMPREPLY+=("$(printf %q "$label")")
        elif [[ $label != *[\'\"\$\`\\\!]* ]]; then
            COMPREPLY+=("$label")
        fi
    done < <(echo-ctl complete-label -- "$line" "$2" 2> /dev/null)
    ((${#COMPREPLY[@]} == 0)) || return 0
