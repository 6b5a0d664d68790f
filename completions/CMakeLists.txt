# bash and fish load a completion by its command's name. Those for the launchers' names are under
# share/instep, which they search once it is on XDG_DATA_DIRS.
set(names mpirun mpiexec)
list(TRANSFORM names PREPEND instep/bash-completion/completions/ OUTPUT_VARIABLE for_bash)
list(TRANSFORM names REPLACE .+ instep/fish/vendor_completions.d/\\0.fish OUTPUT_VARIABLE for_fish)

add_filled_template(instep.bash.in bash-completion/completions/instep ${for_bash})
add_filled_template(instep.zsh.in zsh/site-functions/_instep)
add_filled_template(instep.fish.in fish/vendor_completions.d/instep.fish ${for_fish})
