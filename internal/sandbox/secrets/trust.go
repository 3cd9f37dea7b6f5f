package secrets

import (
	"cmp"
	"crypto/sha1"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Where the sandbox finds the roots that it is to trust.
const (
	authorityPath = "/run/agentfs/tls/authority.pem"
	bundlePath    = "/run/agentfs/tls/bundle.pem"
	javaStorePath = "/run/agentfs/tls/bundle.jks"
)

// bundleVariables each name a file of roots to some programs. Most replace the system's.
var bundleVariables = strings.Fields(`SSL_CERT_FILE NIX_SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS DENO_CERT
REQUESTS_CA_BUNDLE PIP_CERT HTTPLIB2_CA_CERTS CARGO_HTTP_CAINFO AWS_CA_BUNDLE CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE
GRPC_DEFAULT_SSL_ROOTS_FILE_PATH`)

// systemBundles are where distributions keep their roots.
var systemBundles = [...]string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem",
}

// maxBundle is several times a system's.
const maxBundle = 16 << 20

// roots are certificates in DER, each once.
type roots [][]byte

// ownersRoots returns what the owner's programs trust. Package x509 would go by this process's
// environment, which for the daemon is not the owner's.
func ownersRoots(getenv func(string) string) roots {
	var paths []string
	if system := slices.IndexFunc(systemBundles[:], isBundle); system >= 0 && getenv("SSL_CERT_FILE") == "" {
		paths = append(paths, systemBundles[system])
	}
	for _, name := range bundleVariables {
		paths = append(paths, getenv(name))
	}
	return readRoots(paths)
}

func isBundle(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() <= maxBundle
}

// readRoots takes only certificates: a file may hold a private key too.
func readRoots(paths []string) (found roots) {
	seen := map[string]bool{}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if !isBundle(path) {
			continue
		}
		text, _ := os.ReadFile(path)
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" && !seen[string(block.Bytes)] {
				seen[string(block.Bytes)] = true
				found = append(found, block.Bytes)
			}
		}
	}
	return found
}

// pool returns the roots together with those in some folders, which are listed as in SSL_CERT_DIR.
func (r roots) pool(folders string) *x509.CertPool {
	var paths []string
	for _, dir := range filepath.SplitList(cmp.Or(folders, "/etc/ssl/certs")) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(slices.Concat(r, readRoots(paths)).pem())
	return pool
}

func (r roots) pem() (text []byte) {
	for _, der := range r {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return text
}

// javaStore returns a key store in the format JKS, with an empty password. Java reads no PEM.
func (r roots) javaStore() []byte {
	const magic, version, trustedCertificate = 0xfeedfeed, 2, 2
	var store []byte
	number := func(n int64) { store = binary.BigEndian.AppendUint32(store, uint32(n)) }
	text := func(s string) { store = append(binary.BigEndian.AppendUint16(store, uint16(len(s))), s...) }
	number(magic)
	number(version)
	number(int64(len(r)))
	for i, der := range r {
		number(trustedCertificate)
		text(strconv.Itoa(i))
		store = binary.BigEndian.AppendUint64(store, 0) // when it was added
		text("X.509")
		number(int64(len(der)))
		store = append(store, der...)
	}
	sum := sha1.Sum(append([]byte("Mighty Aphrodite"), store...)) // the format's own salt
	return append(store, sum[:]...)
}
