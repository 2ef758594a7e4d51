package connect

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/actuate/api"
	"github.com/countersign/countersign/actuate/smtp"
	"github.com/countersign/countersign/gate"
)

func openAPI(t *gate.Target, env Env) (Actuator, error) {
	config, err := env.web(t.HTTP)
	if err != nil {
		return nil, err
	}
	var actuator Actuator
	if t.SMTP != nil {
		actuator, err = openMailer(t.SMTP, config)
	} else {
		var client *api.Client
		client, err = api.New(config)
		actuator = requester{client}
	}
	if err != nil {
		return nil, t.At.Errorf("the target %q: %w", t.Name, err)
	}
	return actuator, nil
}

// An evaluation keeps the first error of many expressions.
type evaluation struct {
	scope gate.Scope
	err   error
}

func (v *evaluation) text(e *gate.Expr) string {
	text, err := e.Text(v.scope)
	v.err = cmp.Or(v.err, err)
	return text
}

func (v *evaluation) path(e *gate.Expr) string {
	if e == nil {
		return ""
	}
	path, err := e.Path(v.scope)
	v.err = cmp.Or(v.err, err)
	return path
}

func (v *evaluation) values(terms []gate.Term) url.Values {
	if terms == nil {
		return nil
	}
	values := url.Values{}
	for _, t := range terms {
		values.Add(t.Name, v.text(t.Value))
	}
	return values
}

// addresses leaves out empty ones, so that a copy can be optional.
func (v *evaluation) addresses(list []*gate.Expr) (texts []string) {
	for _, e := range list {
		if text := v.text(e); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

func (v *evaluation) test(c *gate.Condition) func(api.Response) (bool, error) {
	if c == nil {
		return nil
	}
	return func(r api.Response) (bool, error) { return c.Holds(v.scope.WithResponse(r.Status, r.Header, r.Body)) }
}

type requester struct{ *api.Client }

func (r requester) Prepare(step *gate.Step, scope gate.Scope) (Action, error) {
	a, v := step.API, &evaluation{scope: scope}
	request := api.Request{
		Method: cmp.Or(a.Method, http.MethodPost), Path: v.path(a.Path), Query: v.values(a.Query), Form: v.values(a.Form),
		Headers: map[string]string{}, Ack: v.test(a.Ack), Refused: v.test(a.Refused),
	}
	for _, t := range a.Headers {
		request.Headers[t.Name] = v.text(t.Value)
	}
	if c := a.CSRF; c != nil {
		request.CSRF = &api.CSRF{Page: v.path(c.Page), Field: c.Field, Cookie: c.Cookie, Header: c.Header}
	}
	var err error
	if request.JSON, err = a.JSON.Bytes(scope); cmp.Or(v.err, err) != nil {
		return Action{}, cmp.Or(v.err, err)
	}
	if err := r.Check(request); err != nil {
		return Action{}, a.At.Errorf("%w", err)
	}
	route, _, _ := strings.Cut(request.Path, "?")
	return Action{
		Summary: request.Method + " " + route,
		Send:    func(ctx context.Context) actuate.Report { return r.Send(ctx, request) },
	}, nil
}

type mailer struct{ client *smtp.Client }

func openMailer(server *gate.SMTP, shared api.Config) (Actuator, error) {
	config := smtp.Config{Address: server.Address, Security: smtp.Security(server.Security), Timeout: shared.Timeout, CA: shared.CA, Rate: shared.Rate}
	if shared.Basic != nil {
		config.User, config.Password = shared.Basic.User, shared.Basic.Password
	}
	client, err := smtp.New(config)
	return mailer{client}, err
}

func (m mailer) Close() error { return nil }

func (m mailer) Prepare(step *gate.Step, scope gate.Scope) (Action, error) {
	a, v := step.API.Mail, &evaluation{scope: scope}
	mail := smtp.Mail{
		From: v.text(a.From), To: v.addresses(a.To), Cc: v.addresses(a.Cc), Bcc: v.addresses(a.Bcc),
		Subject: v.text(a.Subject), Body: v.text(a.Body),
	}
	if v.err != nil {
		return Action{}, v.err
	}
	if err := m.client.Check(mail); err != nil {
		return Action{}, step.API.At.Errorf("%w", err)
	}
	return Action{
		Summary: "mail to " + strings.Join(mail.To, ", "),
		Send:    func(ctx context.Context) actuate.Report { return m.client.Send(ctx, mail) },
	}, nil
}
