package colabtest

import "path/filepath"

// The files name Google's true addresses, as real ones do, so a client must replace their origin.
const (
	authURI  = "https://accounts.google.com/o/oauth2/auth"
	tokenURI = "https://oauth2.googleapis.com/token"
)

// WriteLogins writes token.json and drive_token.json as the Python servers save them.
// Their access tokens have expired.
func (g *Google) WriteLogins(configDir string) { g.WriteLoginsAs(Email, configDir) }

// WriteLoginsAs is [Google.WriteLogins] for either account.
func (g *Google) WriteLoginsAs(account, configDir string) {
	g.writeLogin(filepath.Join(configDir, "token.json"), account, colabClient, ScopeColab, "profile", "email")
	g.writeLogin(filepath.Join(configDir, "drive_token.json"), account, driveClient, ScopeDrive)
}

func (g *Google) writeLogin(path, account, client string, scopes ...string) {
	file := g.signIn(account, client, scopes)
	file["token"], file["expiry"] = secretPrefix+"expired", "2020-01-02T03:04:05.678901Z"
	file["token_uri"], file["scopes"] = tokenURI, scopes
	g.check(saveJSON(path, file))
}

// WriteADC writes gcloud's application-default file for a sign-in with these scopes.
func (g *Google) WriteADC(path string, scopes ...string) {
	file := g.signIn(Email, gcloudClient, scopes)
	file["type"] = "authorized_user"
	g.check(saveJSON(path, file))
}

// signIn makes a grant, and returns the fields that both kinds of file have.
func (g *Google) signIn(account, client string, scopes []string) object {
	g.mu.Lock()
	defer g.mu.Unlock()
	return object{
		"refresh_token": g.issueRefresh(grant{account, client, longNames(scopes)}),
		"client_id":     client, "client_secret": clientSecret, "universe_domain": "googleapis.com", "account": "",
	}
}

// ClientFile writes a desktop OAuth client into dir, as Google's console gives it, and returns its path.
func (g *Google) ClientFile(dir string) string {
	path := filepath.Join(dir, "client.json")
	g.check(saveJSON(path, object{"installed": object{
		"client_id": colabClient, "client_secret": clientSecret, "project_id": "fake-project",
		"auth_uri": authURI, "token_uri": tokenURI, "redirect_uris": []string{"http://localhost"},
	}}))
	return path
}
