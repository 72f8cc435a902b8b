#' pbdPAPI: why R code is slow, and where
#'
#' Counts instructions, cycles, cache misses, branches, floating-point
#' operations and page faults of R code.
#'
#' @section From a question to a function:
#' | Question | Function |
#' |---|---|
#' | Why is this slow? | [papi.stat()] |
#' | How often does one event happen, and per cycle? | [system.epc()] |
#' | And several events? | [system.event()], [papi.eventset()] |
#' | How does it use the caches? | [system.cache()], [system.cpuormem()] |
#' | How many floating-point operations? | [system.flops()] |
#' | Which line or function causes it? | [papi.profile()] |
#' | Which phase of my program? | [papi.region()], [papi.trace()] |
#' | And a whole script? | [papi.script()], `rpapi` |
#' | Which version is better? | [papi.mark()], [papi.compare()] |
#' | How do I keep it fast? | [expect_counts()] |
#' | What about many processes? | [papi.gather()], [papi.cluster()] |
#' | How do I keep a result? | [papi.save()] |
#' | What can this machine count? | [papi.diagnose()], [papi.events()] |
#' | What if it has no counters? | [papi.simulate()] |
#' | Are its counters right? | [papi.validate()] |
#' | What do results and errors hold? | [papi_output], [papi.notes()], [papi_error] |
#'
#' @section More:
#' `vignette("slow-script", "pbdPAPI")` takes a script from its totals to the
#' guilty line with the `rpapi` command (see [papi.script()]). The manual is in
#' the folder `docs/` of the source repository.
#'
#' @section Options:
#' `options(pbdPAPI.source = )` restricts counting to some of `"papi"`,
#' `"perf"` and `"os"`. By default each event is counted by the first of these
#' that can do so truthfully. `"simulated"` makes [expect_counts()] simulate
#' even where there are counters.
#' `pbdPAPI.events`, `pbdPAPI.threads` and
#' `pbdPAPI.steps` set up [regions][papi.region]. `pbdPAPI.notes = FALSE` leaves
#' the [notes][papi.notes] out of printouts.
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
