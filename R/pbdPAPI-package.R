#' pbdPAPI: why R code is slow, and where
#'
#' Tells which line makes R code slow, and why. Counts instructions, cycles,
#' cache misses, branches, floating-point operations, page faults and bytes.
#'
#' @section Start with these six:
#' | Question | Function |
#' |---|---|
#' | Why is this slow, and in which call? | [papi.explain()] |
#' | What holds the memory? | [papi.memory()] |
#' | Which version is better? | [papi.mark()] |
#' | Where in R, C or Fortran does it go? | [papi.profile()] |
#' | How often does an event happen, and per cycle? | [system.epc()] |
#' | What if this machine has no counters? | [papi.simulate()] |
#'
#' For a whole script there is the command `rpapi`: see [papi.script()]. For an
#' R that is already running, see [papi.attach()].
#'
#' @section All functions, by question:
#' * **Why is it slow?** [papi.explain()], [papi.last.explanation()],
#'   [papi.stat()], [system.cpuormem()], [papi.roofline()].
#' * **Why did memory run out?** [papi.memory()], [papi.last.memory()].
#' * **Where, and when?** [papi.profile()], [papi.last.profile()],
#'   [papi.trace()], [papi.region()], [papi.region.begin()],
#'   [papi.region.end()], [papi.regions()], [papi.script()].
#' * **How often does an event happen?** [system.epc()], [system.event()],
#'   [system.cache()], [system.flops()], [system.flips()],
#'   [system.utilization()], [system.idle()], [papi.threads()].
#' * **Can I start and stop counters myself?** [papi.eventset()],
#'   [papi.eventset.env()], [papi.add()], [papi.remove()], [papi.start()],
#'   [papi.read()], [papi.reset()], [papi.stop()], [papi.values()],
#'   [papi.partition()], [papi.ignored()].
#' * **Did it get better?** [papi.mark()], [papi.compare()], [cachebench()],
#'   [flopsbench()].
#' * **How do I keep it fast?** [expect_counts()], [expect_counts_stable()],
#'   [papi.accept()].
#' * **What about many processes?** [papi.gather()], [papi.cluster()].
#' * **How do I show or keep a result?** [papi.report()], [papi.profvis()],
#'   [papi.save()], [papi.load()], [papi.write.profile()], [papiexport()].
#' * **How far can I trust it?** [papi.notes()], [papi.validate()].
#' * **What can this machine count?** [papi.diagnose()], [papi.events()],
#'   [papi.avail()], [papi.metrics()], [papi.components()], [hw.info()],
#'   [system.ncounters()], [papi.simulate()], [papi.simulate.avail()].
#'
#' [papi_output] and [papi_error] describe what results and errors hold.
#'
#' @section The manual:
#' `vignette("slow-script", "pbdPAPI")` takes one script from slow to fast.
#' It is there if the package was installed from a tarball.
#' These help pages each cover a topic:
#' * [Explaining slow code][pbdPAPI-explaining]
#' * [Memory][pbdPAPI-memory]
#' * [Reading the numbers][pbdPAPI-reading]
#' * [Profiles and traces][pbdPAPI-profiling]
#' * [Comparing and gating][pbdPAPI-comparing]
#' * [Regions and scripts][pbdPAPI-scripts]
#' * [Running and killed jobs][pbdPAPI-running]
#' * [Simulation][pbdPAPI-simulation]
#' * [Getting counters to work][pbdPAPI-counters]
#' * [Many processes][pbdPAPI-parallel]
#' * [File formats][pbdPAPI-formats]
#' * [Coming from 0.3-3][pbdPAPI-migration]
#' * [What has been verified][pbdPAPI-verification]
#' * [Performance][pbdPAPI-performance]
#'
#' @section Options:
#' * `pbdPAPI.source` restricts counting to some of `"papi"`, `"perf"` and
#'   `"os"`. By default each event is counted by the first of these that can do
#'   so truthfully. `"simulated"` makes [expect_counts()] simulate even where
#'   there are counters.
#' * `pbdPAPI.notes = FALSE` leaves the [notes][papi.notes] out of printouts.
#' * `pbdPAPI.progress = FALSE` hides the progress of a long simulation.
#' * `pbdPAPI.events`, `pbdPAPI.threads` and `pbdPAPI.steps` set up
#'   [regions][papi.region].
#'
#' @useDynLib pbdPAPI, .registration = TRUE, .fixes = "C_"
"_PACKAGE"

#' Errors
#'
#' Every error of the package inherits from `papi_error` and from one of:
#' * `papi_error_argument`: an argument is not of the documented kind.
#' * `papi_error_unknown_event`: no event has that name. The condition's
#'   `suggestions` holds the nearest names.
#' * `papi_error_unavailable`: it cannot be counted or done on this machine.
#' * `papi_error_conflict`: the events do not fit on the counters together.
#' * `papi_error_state`: for example, stopping a set that is not running.
#' * `papi_error_file`: a file cannot be read or written.
#'
#' Warnings inherit from `papi_warning`, and messages from `papi_message`.
#' Conditions of the measured code pass through untouched.
#'
#' @examples
#' tryCatch(
#'   system.epc(sum(1:10), "PAPI_L1_DCM"),
#'   papi_error_unavailable = function(error) conditionMessage(error)
#' )
#' @name papi_error
NULL

# The manual in docs/, as help pages.

#' @eval source("tools/lib/manual-page.R")$value("explaining")
NULL

#' @eval source("tools/lib/manual-page.R")$value("memory")
NULL

#' @eval source("tools/lib/manual-page.R")$value("reading")
NULL

#' @eval source("tools/lib/manual-page.R")$value("profiling")
NULL

#' @eval source("tools/lib/manual-page.R")$value("comparing")
NULL

#' @eval source("tools/lib/manual-page.R")$value("scripts")
NULL

#' @eval source("tools/lib/manual-page.R")$value("running")
NULL

#' @eval source("tools/lib/manual-page.R")$value("simulation")
NULL

#' @eval source("tools/lib/manual-page.R")$value("counters")
NULL

#' @eval source("tools/lib/manual-page.R")$value("parallel")
NULL

#' @eval source("tools/lib/manual-page.R")$value("formats")
NULL

#' @eval source("tools/lib/manual-page.R")$value("migration")
NULL

#' @eval source("tools/lib/manual-page.R")$value("verification")
NULL

#' @eval source("tools/lib/manual-page.R")$value("performance")
NULL

.onLoad <- function(libname, pkgname) learn_models()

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
