package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"testing"
	"time"

	"github.com/colab-exec/colab-exec/internal/colabtest"
)

// The server has a reserved name that never resolves, so only the proxy can lead to it.
// SSL_CERT_FILE, by which the binary trusts it, counts only on Linux.
func TestEverythingGoesThroughHTTPSProxy(t *testing.T) {
	const host = "jupyter.invalid"
	w := newWorld(t, colabtest.Options{NoJupyter: true})
	address, _ := w.useJupyter()
	inner, err := url.Parse(address)
	check(t, err)
	front := httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(inner) }})
	certificate, trust := certificateFor(t, []string{host})
	front.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	front.StartTLS()
	proxy := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		equal(t, "the proxy's request", r.Method+" "+r.Host, "CONNECT "+host+":443")
		tunnel(rw, front.Listener.Addr().String())
	}))
	t.Cleanup(func() {
		w.tidy()
		proxy.Close()
		front.Close()
	})
	w.env = append(w.env, "HTTPS_PROXY="+proxy.URL, "SSL_CERT_FILE="+trust)

	w.set("TEST_ORIGIN=", "JUPYTER_URL=http://"+host)
	contains(t, "without TLS", w.cli("run", "-c", "1").wantExit(2).stderr, "not encrypted")
	w.set("JUPYTER_URL=https://" + host)
	o := w.cli("run", "-c", "import os\nopen('a', 'wb').write(os.urandom(2 << 20))", "--output-dir", "out", "--release").wantExit(0)
	equal(t, "stdout", o.stdout, "2097152\n")
	equal(t, "the file's size", len(w.read("out/a")), 2<<20)
}

func tunnel(rw http.ResponseWriter, to string) {
	client, _, err := http.NewResponseController(rw).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	server, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}

func certificateFor(t *testing.T, hosts []string) (certificate tls.Certificate, trustFile string) {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: hosts, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	trustFile = writeFile(t, filepath.Join(t.TempDir(), "trust.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, trustFile
}
