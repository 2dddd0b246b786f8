package templating

// NewThoroughSession returns a session that remembers even trivial regions, so
// that small templates reach every path of the cache.
func (p *Program) NewThoroughSession() *Session { return &Session{p, p.program.NewSession(true)} }
