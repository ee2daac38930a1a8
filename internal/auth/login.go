package auth

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/url"

	"golang.org/x/oauth2"

	"github.com/colab-exec/colab-exec/internal/fault"
	"github.com/colab-exec/colab-exec/internal/retry"
)

// LoginOptions say what to sign in to, and how to reach the user.
type LoginOptions struct {
	ClientFile string // an OAuth client as the Cloud console saves it; empty means one already known
	Drive      bool   // sign in to Drive, not Colab
	NoBrowser  bool   // do not call Open, and take the redirect's address from In

	In   io.Reader              // a read that is still waiting when Login returns is abandoned
	Out  io.Writer              // gets the link and the instructions
	Open func(url string) error // shows the link in a browser, without waiting for it to close
}

// Login asks for the user's consent and saves the sign-in. If it fails, the old one is untouched.
// email is empty for Drive, whose one scope does not reveal it, and if Google does not tell.
func (s *Store) Login(ctx context.Context, opts LoginOptions) (email string, err error) {
	// Drive has a grant of its own, so that its tokens are narrow enough to lend to a runtime.
	target, needed, wanted := s.colab, []string{scopeColab, scopeEmail}, []string{scopeColab, scopeEmail, scopeProfile}
	if opts.Drive {
		target, needed, wanted = s.drive, []string{scopeDrive}, []string{scopeDrive}
	}
	c, err := s.findClient(opts)
	if err != nil {
		return "", err
	}
	token, err := s.consent(ctx, c, wanted, opts)
	if err != nil {
		return "", err
	}
	g := (&grant{client: c, ownClient: true, scopes: wanted}).with(token)
	for _, scope := range needed {
		if g.lacks(scope) {
			return "", fault.New(fault.SignedOut, "the scope %s was not granted, so nothing was saved", scope).
				WithHint("Sign in again, and tick every box on the consent page.")
		}
	}
	if g.refresh == "" {
		return "", fault.New(fault.SignedOut, "Google gave no refresh token, so nothing was saved").
			WithHint("Remove the application's access at https://myaccount.google.com/connections, then sign in again.")
	}
	if err := target.replace(g); err != nil {
		return "", fmt.Errorf("save the sign-in: %w", err)
	}
	if opts.Drive {
		return "", nil
	}
	return emailOf(ctx, s.web, g.access), nil
}

// consent takes the user through Google's consent page, and trades its code for a token.
func (s *Store) consent(ctx context.Context, c client, scopes []string, opts LoginOptions) (issued, error) {
	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	back, err := listenForRedirect(ctx, state)
	if err != nil {
		return issued{}, err
	}
	defer back.close()
	config := oauth2.Config{
		ClientID:    c.ID,
		Endpoint:    oauth2.Endpoint{AuthURL: s.web.Google(consentURL)},
		RedirectURL: back.address,
		Scopes:      scopes,
	}
	// Without prompt=consent, Google gives a refresh token only the first time.
	link := config.AuthCodeURL(state, oauth2.AccessTypeOffline, oauth2.ApprovalForce, oauth2.S256ChallengeOption(verifier))

	fmt.Fprintf(opts.Out, "Sign in at this link:\n\n%s\n\n", link)
	if opts.NoBrowser {
		fmt.Fprintln(opts.Out, "The browser ends on a page that may fail to load. Paste that page's address here:")
		go back.readPasted(opts.In)
	} else if err := opts.Open(link); err != nil {
		fmt.Fprintf(opts.Out, "No browser opened (%v). Open the link on this machine, or start again with --no-browser.\n", err)
	}
	code, err := back.wait(ctx)
	if err != nil {
		return issued{}, err
	}

	form := url.Values{"grant_type": {"authorization_code"}, "code": {code}, "code_verifier": {verifier}, "redirect_uri": {back.address}}
	token, err := retry.Get(ctx, retry.Brief, func() (issued, error) { return requestToken(ctx, s.web, c, form) })
	if fault.Is(err, fault.SignedOut) {
		err = fault.New(fault.SignedOut, "Google refused the sign-in: %w", err).WithHint("Check that the OAuth client still exists, and sign in again.")
	}
	return token, err
}
