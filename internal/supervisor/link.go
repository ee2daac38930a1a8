package supervisor

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/colab-exec/colab-exec/internal/jupyter"
)

const (
	pingEvery = 4 * time.Second
	// maxQuiet is how long a link may carry nothing, pings unanswered, before it is given up.
	maxQuiet = 14 * time.Second

	// key marks our calls in an execute_request's metadata, and their answers in the reply.
	key = "colab_exec"
)

// errBroken means that a link ended before the answer came. The call may have been carried out.
var errBroken = errors.New("the link to the runtime broke")

// A link is one socket to the supervisor's kernel. It ends at the first sign of trouble.
type link struct {
	socket   *jupyter.Socket
	onSilent func()
	broken   chan struct{}
	end      func()

	mu      sync.Mutex
	waiting map[string]chan reply
}

// A reply is the content of an execute_reply. Without an answer, it came from a bare kernel.
type reply struct {
	Name   string    `json:"ename"`
	Value  string    `json:"evalue"`
	Answer *envelope `json:"colab_exec"`
}

func newLink(life context.Context, socket *jupyter.Socket, onSilent func()) *link {
	l := &link{socket: socket, onSilent: onSilent, broken: make(chan struct{}), waiting: map[string]chan reply{}}
	l.end = sync.OnceFunc(func() {
		close(l.broken)
		socket.Close()
	})
	go l.receive()
	go l.ping(life)
	return l
}

// alive also catches a link that a laptop has just woken up with.
func (l *link) alive() bool {
	select {
	case <-l.broken:
		return false
	default:
	}
	if l.socket.Quiet() > maxQuiet {
		l.onSilent()
		l.end()
		return false
	}
	return true
}

// send writes a call, with code for a bare kernel to run instead, and returns a way to await its reply.
func (l *link) send(call envelope, code string) func(context.Context) (reply, error) {
	id, replied := rand.Text(), make(chan reply, 1)
	l.mu.Lock()
	l.waiting[id] = replied
	l.mu.Unlock()
	l.write(id, call, code)
	return func(ctx context.Context) (reply, error) {
		defer l.take(id)
		select {
		case r := <-replied:
			return r, nil
		case <-ctx.Done():
			return reply{}, ctx.Err()
		case <-l.broken:
			select {
			case r := <-replied:
				return r, nil
			default:
				return reply{}, errBroken
			}
		}
	}
}

// post writes a call whose reply nobody awaits.
func (l *link) post(call envelope) { l.write(rand.Text(), call, "") }

func (l *link) write(id string, call envelope, code string) {
	if l.socket.Execute(id, code, map[string]any{key: call}) != nil {
		l.end()
	}
}

func (l *link) take(id string) chan reply {
	l.mu.Lock()
	defer l.mu.Unlock()
	replied := l.waiting[id]
	delete(l.waiting, id)
	return replied
}

func (l *link) receive() {
	defer l.end()
	greeted := false // once a supervisor has answered, a reply from a bare kernel means that it has died
	for {
		m, err := l.socket.Receive()
		if err != nil {
			return
		}
		switch m.Header.Type {
		case "shutdown_reply":
			return
		case "status":
			var status struct {
				State string `json:"execution_state"`
			}
			_ = json.Unmarshal(m.Content, &status)
			if status.State == "restarting" || status.State == "dead" || status.State == "starting" && greeted {
				return
			}
		case "execute_reply":
			var r reply
			if json.Unmarshal(m.Content, &r) != nil || r.Answer == nil && greeted {
				return
			}
			greeted = r.Answer != nil
			if replied := l.take(m.Parent.ID); replied != nil {
				replied <- r
			}
		}
	}
}

// ping is a call rather than a WebSocket ping, which would not notice a dead supervisor.
func (l *link) ping(life context.Context) {
	ticker := time.NewTicker(pingEvery)
	defer ticker.Stop()
	for {
		select {
		case <-l.broken:
			return
		case <-life.Done():
			l.end()
		case <-ticker.C:
			if l.alive() { // a write can block on a silent link, and this loop must not
				go l.post(envelope{Name: "ping", Text: "{}"})
			}
		}
	}
}
