# A verb that is under way still needs the library, which then stays. It may be
# loaded again all the same.
.onUnload <- function(libpath) {
  if (!a_verb_is_running()) {
    end_workers()
    if (!survives_unloading()) library.dynam.unload("pbdPAPI", libpath)
  }
}

a_verb_is_running <- function() {
  # By name: code that unloads twice has loaded another namespace in between.
  homes <- vapply(seq_len(sys.nframe()), function(frame) {
    environmentName(environment(sys.function(frame)) %||% emptyenv())
  }, "")
  # This function and .onUnload() are two.
  sum(homes == "pbdPAPI") > 2L ||
    !is.null(profiling$session)
}
