package auth

const (
	// gcloudLogin has the scopes that Colab needs, and cloud-platform, on which gcloud insists.
	// The quotes keep PowerShell from splitting the list.
	gcloudLogin = `gcloud auth application-default login --scopes="openid,` +
		scopePrefix + "cloud-platform," + scopeEmail + "," + scopeColab + `"`

	makeClient = "To make a client, open https://console.cloud.google.com/auth/clients, " +
		"create one of type Desktop app, and download its JSON file."

	colabHint = "In a terminal, run `" + gcloudLogin + "`, " +
		"or `colab-exec login --client-file FILE` with an OAuth client of your own."

	colabAgainHint = "In a terminal, run `colab-exec login` (with `--client-file FILE` for an OAuth client of your own), " +
		"or `colab-exec logout` and then `" + gcloudLogin + "`."

	driveHint = "In a terminal, run `colab-exec login --drive` (with `--client-file FILE` for an OAuth client of your own)."
)
