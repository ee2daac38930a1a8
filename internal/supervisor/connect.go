package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/colab-exec/colab-exec/internal/fault"
	"github.com/colab-exec/colab-exec/internal/retry"
)

// protocol is the twin of PROTOCOL in the Python package.
const protocol = 1

const (
	offlinePatience = 20 * time.Second
	bootPatience    = 3 * time.Minute
)

// A Greeting is what the supervisor says of itself.
type Greeting struct {
	Protocol int    `json:"protocol"`
	Machine  string `json:"machine"` // changes if the endpoint becomes a fresh machine
	Python   string `json:"python"`
}

// A connection is an attempt, shared by all callers, to get a link with a supervisor at its end.
type connection struct {
	settled  chan struct{}
	kernel   string
	link     *link
	greeting Greeting
	err      error
}

// Greet connects if need be, and returns the supervisor's greeting.
func (c *Client) Greet(ctx context.Context) (Greeting, error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return Greeting{}, err
	}
	return conn.greeting, nil
}

// Restate sends the site's terms again, after they have changed.
func (c *Client) Restate(ctx context.Context) error {
	hello, err := c.hello()
	if err != nil {
		return err
	}
	return c.call(ctx, "hello", hello, nil)
}

func (c *Client) hello() (args, error) {
	t, err := c.site.Terms()
	limits := args{"idle": t.Idle.Seconds(), "hold": t.Hold.Seconds(), "remaining": time.Until(t.Expires).Seconds(), "owned": t.Owned}
	return args{"protocol": protocol, "lease": t.Lease, "limits": limits}, err
}

func (c *Client) connect(ctx context.Context) (*connection, error) {
	c.mu.Lock()
	conn := c.current
	if conn == nil || !conn.pending() && !conn.ready() {
		conn = &connection{settled: make(chan struct{})}
		c.current = conn
		go c.establish(conn)
	}
	c.mu.Unlock()
	select {
	case <-conn.settled:
		return conn, conn.err
	case <-ctx.Done():
		if trouble := c.Trouble(); trouble != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return nil, trouble
		}
		return nil, ctx.Err()
	}
}

func (conn *connection) pending() bool {
	select {
	case <-conn.settled:
		return false
	default:
		return true
	}
}

func (conn *connection) ready() bool { return !conn.pending() && conn.err == nil && conn.link.alive() }

// establish tries again while the runtime boots or the network is down, ever less often.
func (c *Client) establish(conn *connection) {
	defer close(conn.settled)
	start := time.Now()
	for reached := start; ; {
		if conn.err = c.dial(conn); c.life.Err() != nil {
			conn.err = fault.New(fault.NoRuntime, "the runtime has been released")
		} else if retry.Passing(conn.err) && time.Since(reached) > maxQuiet && conn.kernel != "" && c.site.Stillborn(c.life, conn.kernel) {
			conn.err = fault.New(fault.Unavailable, "the supervisor's kernel does not start")
		}
		c.mu.Lock()
		c.trouble = conn.err
		c.mu.Unlock()
		if fault.Is(conn.err, fault.Unavailable) {
			reached = time.Now() // so a long boot does not use up the patience for a cut
		}
		spent := time.Since(start)
		if !retry.Passing(conn.err) || spent > bootPatience || time.Since(reached) > offlinePatience {
			return
		}
		_ = retry.Sleep(c.life, min(max(spent/10, 50*time.Millisecond), 2*time.Second)) // dial sees why it ended
	}
}

func (c *Client) dial(conn *connection) error {
	if err := c.life.Err(); err != nil {
		return err
	}
	for gone := ""; ; {
		kernel, started, err := c.site.Kernel(c.life, gone)
		if conn.kernel = kernel; fault.Is(err, fault.NotFound) { // a proxy with nothing behind it yet
			return fault.New(fault.Unavailable, "the runtime's Jupyter server does not answer: %w", err)
		} else if err != nil {
			return err
		}
		socket, err := c.site.Jupyter().Connect(c.life, kernel)
		if fault.Is(err, fault.NotFound) && gone == "" {
			gone = kernel
			continue
		} else if err != nil {
			return err
		}
		conn.link = newLink(c.life, socket, c.site.LinkSilent)
		if conn.greeting, err = c.greet(conn.link, started); err != nil {
			conn.link.end()
		}
		if errors.Is(err, errBroken) {
			return fault.New(fault.Offline, "%w", err)
		}
		return err
	}
}

// greet says hello, and boots the supervisor if the kernel is bare, as a new one is sure to be.
func (c *Client) greet(l *link, bare bool) (g Greeting, err error) {
	arguments, err := c.hello()
	if err != nil {
		return g, err
	}
	text, _ := json.Marshal(arguments)
	hello := seal("hello", text)
	var r reply
	if !bare {
		if r, err = l.send(hello, "")(c.life); err != nil {
			return g, err
		}
	}
	if r.Answer == nil {
		// If another client's boot comes first, the supervisor takes ours for a hello and ignores the code.
		booted, greeted := l.send(hello, bootCode(c.site.Layout().Kind)), l.send(hello, "")
		boot, _ := booted(c.life)
		if r, err = greeted(c.life); err != nil {
			return g, err
		}
		if r.Answer == nil {
			return g, fault.New(fault.SetupFailed, "the supervisor did not start on the runtime: %s: %s", boot.Name, boot.Value)
		}
	}
	if err = r.Answer.open(&g); err == nil && g.Protocol != protocol {
		err = fault.New(fault.Incompatible, "the runtime's supervisor speaks protocol %d, and this binary %d", g.Protocol, protocol)
	}
	return g, err
}
