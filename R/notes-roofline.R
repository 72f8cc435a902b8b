#' @name papi.notes
#' @section Notes on rooflines:
#' | code | says that |
#' |---|---|
#' | `modelled_traffic` | the bytes are those of a model, with these caches |
#' | `roofline_gap` | why an expression lacks operations or bytes |
#' | `counter_differs` | the hardware counted other operations than the model |
#' | `no_flops` | an expression has no floating-point operations |
#' | `too_short` | R's own work is much of what was measured |
#' | `off_cpu` | the time includes waiting |
#' | `above_roof` | the rate exceeds the roof, and what can cause that |
#' | `far_below_roof` | neither ceiling is what holds the code back |
#' | `busy_ceilings` | the ceilings may be too low, for want of free CPUs |
#' | `small_triad` | the bandwidth may be too high, for want of free memory |
NULL

expression_list <- function(labels) {
  enumerate(paste0("`", shorten(labels, 40L), "`"))
}

roofline_notes <- list(
  modelled_traffic = function(caches) {
    paste0("Bytes are an estimate: the lines read and written back by a ",
           "simulated processor, whose caches start empty (", caches, ").")
  },
  roofline_gap = function(expression, counts, reason) {
    paste0(expression_list(expression), " has no count of ",
           enumerate(counts, "or"), ": ", reason, ".")
  },
  counter_differs = function(expression, counted) {
    paste0("The counters gave ", format_count(counted), " operations for ",
           expression_list(expression), ". The simulated count is used: ",
           "counters can miss x87 instructions, or count some work twice.")
  },
  no_flops = function(expressions) {
    paste0("A roofline says nothing of code without floating-point ",
           "operations: ", expression_list(expressions), ".")
  },
  too_short = function(expressions) {
    paste0("R's own work adds much to the time and bytes of code as short as ",
           expression_list(expressions), ". Give it a larger input.")
  },
  off_cpu = function(expression, share) {
    paste0(expression_list(expression), " waited, or had no CPU, for ",
           format_percent(share, 2L), " of its fastest run. That lowers its ",
           "rate, and the work of other processes is not counted.")
  },
  above_roof = function(expressions, bound) {
    cause <- switch(bound,
      memory = paste("The real caches may have kept data that the model read",
                     "from memory, or this pattern of access may be faster",
                     "than the triad's."),
      arithmetic = paste("Single precision and matrix instructions can exceed",
                         "the peak, as can more threads than were seen.")
    )
    paste0("Above the roof: ", expression_list(expressions), ". ", cause,
           " If the machine was busy when the ceilings were measured, use ",
           "remeasure = TRUE.")
  },
  far_below_roof = function(expressions) {
    paste0("Far below the roof: ", expression_list(expressions), ". Something ",
           "else costs more than the bound, such as the interpreter, fresh ",
           "memory, or arithmetic on one number at a time. papi.explain() ",
           "tells where the time goes.")
  },
  busy_ceilings = function(threads, share) {
    paste0("The ceilings for ", threads, " thread", if (threads > 1L) "s",
           " may be too low: even their best trial had the CPUs for only ",
           format_percent(share, 2L), " of its time.")
  },
  small_triad = function(bytes, cache) {
    paste0("The bandwidth may be too high: only ", format_bytes(bytes),
           " were free to measure it, beside a cache of ", format_bytes(cache),
           ".")
  }
)
