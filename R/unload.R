# A verb that is under way still needs the library, which then stays. It may be
# loaded again all the same.
.onUnload <- function(libpath) {
  if (!a_verb_is_running()) {
    end_workers()
    if (!survives_unloading()) library.dynam.unload("pbdPAPI", libpath)
  }
}

a_verb_is_running <- function() {
  homes <- lapply(seq_len(sys.nframe()), function(frame) {
    environment(sys.function(frame))
  })
  # This function and .onUnload() are two.
  sum(vapply(homes, identical, NA, topenv())) > 2L ||
    !is.null(profiling$session)
}
