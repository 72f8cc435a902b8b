#' pbdPAPI: why R code is slow, and where
#'
#' Counts instructions, cycles, cache misses, branches, floating-point
#' operations and page faults of R code.
#'
#' @section Options:
#' `options(pbdPAPI.source = )` restricts counting to some of `"papi"`,
#' `"perf"` and `"os"`. By default each event is counted by the first of these
#' that can do so truthfully.
#'
#' @useDynLib pbdPAPI, .registration = TRUE, .fixes = "C_"
#' @keywords internal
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

.onUnload <- function(libpath) {
  end_workers()
  library.dynam.unload("pbdPAPI", libpath)
}
