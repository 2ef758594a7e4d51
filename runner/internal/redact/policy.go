// Package redact keeps secrets, masked values and local paths out of evidence, and
// secrets out of errors. It also encrypts what is stored.
package redact

import (
	"errors"

	"filippo.io/age"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/agefile"
)

// A Policy is all that one deployment keeps private. It is safe for concurrent use.
type Policy struct {
	Secrets
	// Identities is empty unless the deployment encrypts.
	Identities []age.Identity
	recipients []age.Recipient
	deployment *gate.Deployment
}

// NewPolicy reads the deployment's encryption keys, if it has any.
func NewPolicy(d *gate.Deployment) (p *Policy, err error) {
	p = &Policy{deployment: d}
	e := d.Encryption
	if e == nil {
		return p, nil
	}
	if p.Identities, err = agefile.LoadIdentities(string(e.Identity)); err != nil {
		return nil, e.At.Errorf("encryption.identity: %w", err)
	}
	switch own := p.Identities[0].(type) {
	case *age.X25519Identity:
		p.recipients = append(p.recipients, own.Recipient())
	case *age.HybridIdentity:
		p.recipients = append(p.recipients, own.Recipient())
	}
	for _, path := range e.Recipients {
		others, err := agefile.LoadRecipients(string(path))
		if err != nil {
			return nil, e.At.Errorf("encryption.recipients: %w", err)
		}
		p.recipients = append(p.recipients, others...)
	}
	return p, nil
}

// Encrypts reports whether recorded values are encrypted.
func (p *Policy) Encrypts() bool { return p.recipients != nil }

// Recipients returns those for whom Conceal encrypts.
func (p *Policy) Recipients() []age.Recipient { return p.recipients }

// Conceal encrypts data for the store, if the deployment encrypts.
func (p *Policy) Conceal(data []byte) ([]byte, error) {
	if !p.Encrypts() || data == nil {
		return data, nil
	}
	return agefile.Encrypt(data, p.recipients)
}

// Reveal undoes Conceal.
func (p *Policy) Reveal(data []byte) ([]byte, error) {
	if !agefile.Is(data) {
		return data, nil
	}
	if p.Identities == nil {
		return nil, errors.New("the run's values are encrypted; use the deployment that it ran under")
	}
	return agefile.Decrypt(data, p.Identities)
}
