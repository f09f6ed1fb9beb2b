#compdef carrel
# Completion for zsh. The program says what fits; see tools/cli/complete.h.

local -a answer
answer=("${(@f)$(${(Q)~words[1]} completion -- "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")

case $answer[1] in
files | dirs)
	[[ $PREFIX == -* ]] && compset -P 1 '*='
	if [[ $answer[1] == dirs ]]; then
		_files -/
	else
		_files
	fi
	;;
words)
	shift answer
	answer=("${(@)answer//$'\t'/:}")
	_describe -t values carrel answer
	;;
esac
