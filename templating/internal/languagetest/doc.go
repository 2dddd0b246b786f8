// Package languagetest holds tests of the template language as its users meet it, through package
// render: the reference, the manual's examples, a loosely typed library, comparisons with Scriggo,
// and templates that try to bring the process down.
package languagetest
