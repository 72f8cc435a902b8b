# Writes a script. Its first line defines the workloads.
local_script <- function(..., name = "script.R", env = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = env)
  workloads <- file.path(folder, "workloads.R")
  # The blank lines keep its line numbers apart from those of any script.
  writeLines(c(character(1000L), "(", deparse(define_workloads), paste0(
    ")(", deparse(fixture_library("workloads")), ", globalenv())"
  )), workloads)
  file <- file.path(folder, name)
  writeLines(c(paste0("source(", deparse(workloads), ")"), ...), file)
  file
}

rpapi_path <- function() system.file("exec", "rpapi", package = "pbdPAPI")

run_command <- function(command, args, env = character(), ...) {
  testthat::skip_if_not_installed("processx")
  processx::run(
    command, args, error_on_status = FALSE, timeout = 120, ...,
    env = c("current", R_TESTS = "", env,
            R_LIBS = paste(.libPaths(), collapse = ":"))
  )
}

rpapi <- function(..., env = character()) run_command(rpapi_path(), c(...), env)

rscript_path <- function() file.path(R.home("bin"), "Rscript")

# Ranks talk through shared memory, and to their launcher over loopback.
mpirun <- function(n, ...) {
  version <- if (nzchar(Sys.which("mpirun"))) {
    system2("mpirun", "--version", stdout = TRUE)
  }
  if (!any(grepl("Open MPI", version))) testthat::skip("no Open MPI")
  run_command("mpirun", c("--oversubscribe", "-np", n, ...), c(
    OMPI_ALLOW_RUN_AS_ROOT = "1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM = "1",
    OMPI_MCA_pml = "ob1", OMPI_MCA_btl = "^tcp,openib,ofi,uct",
    OMPI_MCA_oob_tcp_if_include = "lo", OMPI_MCA_mpi_yield_when_idle = "1"
  ))
}

faults_of <- function(table) table[table$event %in% "perf::PAGE-FAULTS", ]
