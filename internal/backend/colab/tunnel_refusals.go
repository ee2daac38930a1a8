package colab

import (
	"context"
	"net/http"
	"strings"

	"github.com/colab-exec/colab-exec/internal/backend"
	"github.com/colab-exec/colab-exec/internal/fault"
	"github.com/colab-exec/colab-exec/internal/web"
)

// refusal describes a reply to any call, or returns nil if it is a success.
func refusal(reply web.Reply, what string) error {
	if err := outcome(reply, what); err != nil {
		return err
	}
	switch {
	case reply.OK():
		return nil
	case reply.Status == http.StatusForbidden:
		return fault.New(fault.Forbidden, "%w", reply.Failure(what)).
			WithHint("Colab does not accept this sign-in. Run `colab-exec doctor`, or `colab-exec login` with another route.")
	}
	return reply.Failure(what)
}

// outcome returns the refusal in a reply's body, if any. It can come with any status, 200 included.
func outcome(reply web.Reply, what string) error {
	var body struct{ Outcome loose }
	_ = reply.Decode(&body) // a body that is not JSON has none
	switch body.Outcome {
	case "1":
		return fault.New(fault.NotEntitled, "%s: Colab denies this account that hardware", what)
	case "2", "3", "QUOTA_EXCEEDED_USAGE_TIME":
		return fault.New(fault.QuotaSpent, "%s: the account's usage time is spent", what)
	case "5", "DENYLISTED":
		return fault.New(fault.Blocked, "%s: Google has blocked this account from Colab", what)
	}
	return nil
}

// explain puts the error of an assign call into words, where its status has a meaning of its own.
func (a *allocation) explain(ctx context.Context, method string, reply web.Reply, err error) error {
	switch {
	case outcome(reply, a.what) != nil:
		return err
	case reply.Status == http.StatusBadRequest && a.hardware != backend.Hardware{Accelerator: backend.CPU}:
		return fault.New(fault.NotEntitled, "the account's Colab plan does not include %s", a.hardware)
	case reply.Status == http.StatusServiceUnavailable && method == http.MethodPost:
		return fault.New(fault.NoCapacity, "Colab has no %s free", a.hardware)
	case reply.Status == http.StatusPreconditionFailed:
		return a.explainPrecondition(ctx)
	}
	return err
}

// explainPrecondition words a 412. It means too many runtimes, but a free account that held none
// has had it for a T4 while it could still get a CPU (google-colab-cli, issue 73).
func (a *allocation) explainPrecondition(ctx context.Context) error {
	held, err := a.List(ctx)
	if err != nil {
		return fault.New(fault.TooManyRuntimes, "Colab refused a %s runtime, probably because the account holds too many, which could not be listed: %v", a.hardware, err)
	}
	if len(held) == 0 {
		return fault.New(fault.NoCapacity, "Colab refused a %s runtime, though the account holds none", a.hardware).
			WithHint("Its free usage may be spent for now. Try CPU, or try again later.")
	}
	names := make([]string, len(held))
	for i, r := range held {
		names[i] = r.Endpoint + " on " + r.Hardware.String()
	}
	return fault.New(fault.TooManyRuntimes, "Colab allows the account no further runtime; it holds %s", strings.Join(names, ", "))
}
