    local -a labels
    labels=(${(f)"$(echo-ctl complete-label -- "${words[1,CURRENT-1]} $IPREFIX${compstate[quote]}$PREFIX" 2> /dev/null)"})
    if (( $#labels )); then
        compset -P '--*='
        compadd -a labels && return
    fi
