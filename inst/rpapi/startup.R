# R runs this as R_TESTS: after it has read .Renviron, which may name a user
# profile, and before it looks for that profile. Ours takes its place.
invisible(Sys.setenv(
  RPAPI_USER_PROFILE = Sys.getenv("R_PROFILE_USER", "(unset)"),
  R_PROFILE_USER = file.path(Sys.getenv("RPAPI_PACKAGE"), "rpapi", "profile.R")
))
local({
  users <- Sys.getenv("RPAPI_USER_TESTS")
  Sys.unsetenv(c("R_TESTS", "RPAPI_USER_TESTS"))
  if (users != "(unset)") Sys.setenv(R_TESTS = users)
  if (file.exists(users)) source(users)
})
