# The user profile of an R whose script is to be counted.
loadNamespace("pbdPAPI", dirname(Sys.getenv("RPAPI_PACKAGE")))$watch_script()
