#compdef stoker

_stoker_ask() {
  local folder=${opt_args[--runtime-dir]:-$runtime_dir}
  $program ${folder:+--runtime-dir=${(Q)folder}} "$@" 2>/dev/null
}

_stoker_jobs() {
  local -a names expl
  names=(${(f)"$(_stoker_ask status | sed -n '/^NAME /,/^$/{/^NAME /d;s/ .*//p;}')"})
  _wanted jobs expl 'service or step' compadd -a names
}

_stoker_keys() {
  local -a keys expl
  keys=(${(f)"$(_stoker_ask get | sed -n 's/=.*//p')"})
  _wanted keys expl setting compadd "$@" -a keys
}

local curcontext=$curcontext program=${(Q)words[1]} runtime_dir state state_descr line
local -A opt_args
local -a commands common own

commands=(
  'run:supervise, in the foreground'
  'check:validate the configuration and the user data'
  'status:show what runs, and why the rest does not'
  'start:start a service or a step'
  'stop:stop a service or a step'
  'restart:stop a service and start it again'
  'reload:have a service read its configuration again'
  'kill:send a signal to a main process'
  'enable:have a job start by itself'
  'disable:have a job start on request only'
  'mask:let nothing start a job'
  'unmask:end a mask'
  'wait:wait until a job is ready or done'
  'logs:print the output of a job, or of all'
  "events:print the supervisor's decisions"
  'history:print past failures, changes and reboots'
  'metrics:print the status for Prometheus'
  'report:print all that a support case needs'
  'get:print device settings'
  'set:change device settings'
  'unset:take device settings back'
  'reload-config:read the configuration and the user data again'
  'reexec:become the binary now on disk'
  'shutdown:stop everything, containers too'
  'reboot:stop everything, then reboot'
  'poweroff:stop everything, then power off'
  'confirm:keep the image that is on trial'
  'acknowledge:clear the losses that status shows'
  'reject:give the image on trial up'
  'notify:send a message from within a job'
  'import:print systemd units as TOML'
  'doctor:say why the engine will not work on this board'
)

common=(
  '(-c --config)'{-c+,--config=}'[a TOML file, or a folder of them]:path:_files'
  '--preset=[begin with a built-in configuration]:preset:(docker balena-engine containerd podman)'
  '--runtime-dir=[the folder on tmpfs]:folder:_files -/'
  '--json[print JSON]'
  '(-h --help)'{-h,--help}'[print help]'
  '(-V --version)'{-V,--version}'[print the version]'
)

_arguments -C -s $common '(-)1: :{_describe command commands}' '(-)*:: :->operands' && return
[[ $state == operands ]] || return 1
runtime_dir=${opt_args[--runtime-dir]}

case $words[1] in
  (start|stop|restart|reload|shutdown|enable|disable|mask|unmask) own+=('--no-wait[do not wait for the result]') ;|
  (restart) own+=('--again[run a step anew, although it is done]') ;|
  (enable|disable|mask|unmask) own+=('--now[also start or stop it at once]') ;|
  (reboot|poweroff) own+=('--reason=[why, for the record]:text:') ;|
  (reboot) own+=('--argument=[pass this to the reboot call]:text:') ;|
  (stop) own+=('--for=[how long it stays stopped]:duration:(forever)') ;|
  (kill) own+=('(-s --signal)'{-s+,--signal=}'[the signal to send]:signal:_signals') ;|
  (wait) own+=('--timeout=[give up after this long]:duration:' '--image=[wait for this verdict on the image]:verdict:(sound confirmed)') ;|
  (logs|events) own+=(
    '(-f --follow)'{-f,--follow}'[go on printing as more arrives]'
    '--since=[leave out what is older]:when:(today)'
    '(-b --boot)'{-b+,--boot=}'[this boot, or the one before]:boot:(0 -1)'
  ) ;|
  (logs|events|status|report) own+=('(-n --lines)'{-n+,--lines=}'[start with the last lines only]:count:') ;|
  (logs) own+=('(-t --timestamps)'{-t,--timestamps}"[show each line's time]") ;|
  (set|unset) own+=('--dry-run[only print what would be done]') ;|
  (check|import|doctor) own+=("--root=[look in an image's tree]:folder:_files -/") ;|
  (status|reload|kill|wait|history) own+=('1: :_stoker_jobs') ;;
  (start|stop|restart|enable|disable|mask|unmask|logs|events) own+=('*: :_stoker_jobs') ;;
  (get) own+=('1: :{_stoker_keys}') ;;
  (unset) own+=('*: :{_stoker_keys}') ;;
  (set) own+=('*: :{_stoker_keys -S =}') ;;
  (import) own+=('--enabled[import all that the image starts]' '*:unit:_files') ;;
esac
_arguments -s $common $own
