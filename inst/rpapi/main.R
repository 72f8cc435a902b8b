# The commands of rpapi that need an R of their own.
loadNamespace("pbdPAPI", dirname(Sys.getenv("RPAPI_PACKAGE")))$cli_main()
