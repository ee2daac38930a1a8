package colab

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/colab-exec/colab-exec/internal/backend"
	"github.com/colab-exec/colab-exec/internal/fault"
	"github.com/colab-exec/colab-exec/internal/retry"
)

// SignedIn implements [backend.Account].
func (b *Backend) SignedIn() error { return b.tokens.Check() }

// Usage implements [backend.Account]. Eligible ends with CPU, or is empty if Colab did not say.
func (b *Backend) Usage(ctx context.Context) (usage backend.Usage, err error) {
	var info struct {
		CurrentBalance, ConsumptionRateHourly loose
		EligibleGPUs, EligibleTPUs            []loose
	}
	err = retry.Brief.Do(ctx, func() error {
		_, err := b.get(ctx, call{what: "read the account's usage", path: "ccu-info"}, &info)
		return err
	})
	if err != nil {
		return usage, err
	}
	if balance, ok := info.CurrentBalance.number(); ok {
		usage.Balance = &balance
	}
	usage.HourlyRate, _ = info.ConsumptionRateHourly.number()
	if info.EligibleGPUs != nil || info.EligibleTPUs != nil {
		for _, model := range slices.Concat(info.EligibleGPUs, info.EligibleTPUs, []loose{backend.CPU}) {
			usage.Eligible = append(usage.Eligible, accelerator(model))
		}
	}
	return usage, nil
}

// Propagate implements [backend.Account]. A dry run comes first, to learn whether consent is needed.
func (b *Backend) Propagate(ctx context.Context, endpoint, authType string) error {
	if authType != "dfs_ephemeral" && authType != "auth_user_ephemeral" {
		return fault.New(fault.BadArgument, "the runtime asked for credentials of the unknown kind %q", authType)
	}
	for _, dryRun := range []bool{true, false} {
		if err := retry.Brief.Do(ctx, func() error { return b.propagate(ctx, endpoint, authType, dryRun) }); err != nil {
			return err
		}
	}
	return nil
}

func (b *Backend) propagate(ctx context.Context, endpoint, authType string, dryRun bool) error {
	reply, err := b.change(ctx, call{
		what: "give the runtime credentials",
		path: "credentials-propagation/" + url.PathEscape(endpoint),
		query: url.Values{
			"authtype": {authType}, "dryrun": {strconv.FormatBool(dryRun)},
			"version": {"2"}, "propagate": {"true"}, "record": {"false"},
		},
	})
	var result struct {
		Success     loose
		ConsentLink string `json:"unauthorized_redirect_uri"`
	}
	if err == nil {
		err = reply.Decode(&result)
	}
	switch {
	case reply.Status == http.StatusNotFound:
		return lost(endpoint)
	case err != nil || result.Success == "true":
		return err
	case result.ConsentLink != "":
		return fault.New(fault.ConsentNeeded, "Google wants consent before it gives this runtime credentials: %s", b.web.Google(result.ConsentLink))
	}
	return fault.New(fault.Forbidden, "Google gave the runtime no credentials").
		WithHint("Use drive_fetch and drive_save, which need none.")
}
