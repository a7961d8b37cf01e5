function __fish_echo_ctl_labels
    echo-ctl complete-label -- (commandline --cut-at-cursor --current-process | string collect) 2> /dev/null
end
complete -c echo-ctl -n '__fish_echo_ctl_labels > /dev/null' -f -a '(__fish_echo_ctl_labels)'
complete -c echo-ctl -n '__fish_echo_ctl_labels > /dev/null' -l session -x -a '(__fish_echo_ctl_labels)'
