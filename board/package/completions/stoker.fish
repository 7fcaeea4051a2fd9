# fish completion for stoker.

# Prints the command and its operands so far; or with an argument, the runtime folder.
function __stoker_words
    set -l wants_folder (count $argv)
    argparse -i c/config= preset= runtime-dir= root= for= timeout= s/signal= n/lines= reason= argument= image= since= b/boot= -- (commandline -opc)[2..] 2>/dev/null
    or return
    if test $wants_folder = 0
        string match -v -- '-*' $argv
    else
        string join \n -- --runtime-dir=$_flag_runtime_dir
    end
end

function __stoker_command_is
    set -l words (__stoker_words)
    contains -- "$words[1]" $argv
end

function __stoker_ask
    set -l program (commandline -opc)[1]
    $program (__stoker_words folder) $argv 2>/dev/null
end

function __stoker_jobs
    test (count (__stoker_words)) = 1
    or __stoker_command_is start stop restart enable disable mask unmask logs events
    and __stoker_ask status | sed -n '/^NAME /,/^$/{/^NAME /d;s/ .*//p;}'
end

function __stoker_keys
    __stoker_ask get | string replace -rf '=.*' "$argv"
end

function __stoker_command -a name description
    complete -c stoker -n '__stoker_command_is ""' -a $name -d $description
end

complete -c stoker -f

__stoker_command run 'Supervise, in the foreground'
__stoker_command check 'Validate the configuration and the user data'
__stoker_command status 'Show what runs, and why the rest does not'
__stoker_command start 'Start a service or a step'
__stoker_command stop 'Stop a service or a step'
__stoker_command restart 'Stop a service and start it again'
__stoker_command reload 'Have a service read its configuration again'
__stoker_command kill 'Send a signal to a main process'
__stoker_command enable 'Have a job start by itself'
__stoker_command disable 'Have a job start on request only'
__stoker_command mask 'Let nothing start a job'
__stoker_command unmask 'End a mask'
__stoker_command wait 'Wait until a job is ready or done'
__stoker_command logs 'Print the output of a job, or of all'
__stoker_command events "Print the supervisor's decisions"
__stoker_command history 'Print past failures, changes and reboots'
__stoker_command metrics 'Print the status for Prometheus'
__stoker_command report 'Print all that a support case needs'
__stoker_command get 'Print device settings'
__stoker_command set 'Change device settings'
__stoker_command unset 'Take device settings back'
__stoker_command reload-config 'Read the configuration and the user data again'
__stoker_command reexec 'Become the binary now on disk'
__stoker_command shutdown 'Stop everything, containers too'
__stoker_command reboot 'Stop everything, then reboot'
__stoker_command poweroff 'Stop everything, then power off'
__stoker_command confirm 'Keep the image that is on trial'
__stoker_command acknowledge 'Clear the losses that status shows'
__stoker_command reject 'Give the image on trial up'
__stoker_command notify 'Send a message from within a job'
__stoker_command import 'Print systemd units as TOML'
__stoker_command doctor 'Say why the engine will not work on this board'

complete -c stoker -s c -l config -rF -d 'A TOML file, or a folder of them'
complete -c stoker -l preset -xa 'docker balena-engine containerd podman' -d 'Begin with a built-in configuration'
complete -c stoker -l runtime-dir -xa '(__fish_complete_directories)' -d 'The folder on tmpfs'
complete -c stoker -l json -d 'Print JSON'
complete -c stoker -s h -l help -d 'Print help'
complete -c stoker -s V -l version -d 'Print the version'

complete -c stoker -n '__stoker_command_is start stop restart reload shutdown enable disable mask unmask' -l no-wait -d 'Do not wait for the result'
complete -c stoker -n '__stoker_command_is restart' -l again -d 'Run a step anew, although it is done'
complete -c stoker -n '__stoker_command_is enable disable mask unmask' -l now -d 'Also start or stop it at once'
complete -c stoker -n '__stoker_command_is reboot poweroff' -l reason -x -d 'Why, for the record'
complete -c stoker -n '__stoker_command_is reboot' -l argument -x -d "Pass this to the kernel's reboot call"
complete -c stoker -n '__stoker_command_is wait' -l image -xa 'sound confirmed' -d 'Wait for this verdict on the image'
complete -c stoker -n '__stoker_command_is stop' -l for -xa forever -d 'How long it stays stopped'
complete -c stoker -n '__stoker_command_is kill' -s s -l signal -xa 'HUP INT QUIT KILL USR1 USR2 TERM CONT STOP' -d 'The signal to send'
complete -c stoker -n '__stoker_command_is wait' -l timeout -x -d 'Give up after this long'
complete -c stoker -n '__stoker_command_is logs events' -s f -l follow -d 'Go on printing as more arrives'
complete -c stoker -n '__stoker_command_is logs events status report' -s n -l lines -x -d 'Start with the last lines only'
complete -c stoker -n '__stoker_command_is logs' -s t -l timestamps -d "Show each line's time"
complete -c stoker -n '__stoker_command_is logs events' -l since -xa today -d 'Leave out what is older'
complete -c stoker -n '__stoker_command_is logs events' -s b -l boot -xa '0 -1' -d 'This boot, or the one before'
complete -c stoker -n '__stoker_command_is set unset' -l dry-run -d 'Only print what would be done'
complete -c stoker -n '__stoker_command_is check import doctor' -l root -xa '(__fish_complete_directories)' -d "Look in an image's tree"

complete -c stoker -n '__stoker_command_is status start stop restart reload kill enable disable mask unmask wait logs events history' -a '(__stoker_jobs)'
complete -c stoker -n '__stoker_command_is get unset' -a '(__stoker_keys)'
complete -c stoker -n '__stoker_command_is set' -a '(__stoker_keys =)'
complete -c stoker -n '__stoker_command_is import' -l enabled -d 'Import all that the image starts'
complete -c stoker -n '__stoker_command_is import' -F
