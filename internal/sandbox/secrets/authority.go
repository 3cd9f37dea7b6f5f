package secrets

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"sync"
	"time"
)

const (
	// validity outlasts any sandbox, and is within what browsers take of a leaf.
	validity = 390 * 24 * time.Hour
	// maxLeaves bounds what the names below a wildcard can take.
	maxLeaves = 1024
)

// authority signs certificates that one sandbox trusts. Its key is only ever in this process's memory.
type authority struct {
	certificate  *x509.Certificate
	key, leafKey *ecdsa.PrivateKey

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

func newAuthority() (a *authority, err error) {
	a = &authority{leaves: map[string]*tls.Certificate{}}
	if a.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	if a.leafKey, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	// Python 3.13 wants the key usage. It also wants key identifiers, which package x509 adds.
	own := template("agentfs sandbox "+rand.Text(), x509.KeyUsageCertSign)
	own.IsCA, own.MaxPathLenZero = true, true
	der, err := x509.CreateCertificate(rand.Reader, own, own, a.key.Public(), a.key)
	if err == nil {
		a.certificate, err = x509.ParseCertificate(der)
	}
	return a, err
}

func template(name string, usage x509.KeyUsage) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, KeyUsage: usage, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().Add(validity),
	}
}

// leaf returns a certificate for one name or address alone, so that no client reuses its connection for another.
func (a *authority) leaf(host string) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if leaf := a.leaves[host]; leaf != nil {
		return leaf, nil
	}
	wanted := template("agentfs secret's host", x509.KeyUsageDigitalSignature)
	wanted.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	if address := net.ParseIP(host); address != nil {
		wanted.IPAddresses = []net.IP{address}
	} else {
		wanted.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, wanted, a.certificate, a.leafKey.Public(), a.key)
	if err != nil {
		return nil, err
	}
	if len(a.leaves) >= maxLeaves {
		clear(a.leaves)
	}
	a.leaves[host] = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.leafKey}
	return a.leaves[host], nil
}
