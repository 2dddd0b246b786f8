package redact

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestConfig(t *testing.T) {
	for in, want := range map[string]string{
		"userlist u\n  user ann password $6$salt$hash groups g\n":                  "userlist u\n  user ann password <redacted> groups g\n",
		"\tuser ann groups a,b insecure-password 'two words'\r\n":                  "\tuser ann groups a,b insecure-password <redacted>\r\n",
		`+ user "a b" password "x\" y"z # note`:                                    `+ user "a b" password <redacted> # note`,
		`user password password two\ words`:                                        `user password password <redacted>`,
		"a\n-----BEGIN EC PRIVATE KEY-----\nAAAA\n-----END EC PRIVATE KEY-----\nb": "a\n<redacted>\n\n\nb",
		`"user" a password x groups g 'insecure-password' y`:                       `"user" a password <redacted> groups g 'insecure-password' <redacted>`,
		"stats auth admin:s3cret":                                                  "stats auth admin:<redacted>",
		"cannot use '$2y$05$abcdefghijklmnopqrstuv' here":                          "cannot use '<redacted>' here",
		"user haproxy\npassword x\n":                                               "user haproxy\npassword x\n",
		`http-request replace-path ^/(.*)$ /$1$2 if is_password`:                   `http-request replace-path ^/(.*)$ /$1$2 if is_password`,
	} {
		assert.Equal(t, want, Config(in))
	}
}
