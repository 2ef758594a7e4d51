package pgtest

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// OfferTLS restarts the server with the certificate of package httptest.
func (s *Server) OfferTLS(t testing.TB) {
	t.Helper()
	source := httptest.NewTLSServer(nil)
	source.Close()
	pair := source.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	require.NoError(t, err)
	for name, block := range map[string]*pem.Block{
		"server.crt": {Type: "CERTIFICATE", Bytes: pair.Certificate[0]},
		"server.key": {Type: "PRIVATE KEY", Bytes: key},
	} {
		path := filepath.Join(s.dir, "data", name)
		require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(block), 0o600))
		_, err := handOver(path)
		require.NoError(t, err)
	}
	s.settings = append(s.settings, "ssl=on")
	s.Restart(t)
}
