ssl-unusable-default-certificate:
  description: A default certificate that cannot be used is reported, and a self-signed one stands in.
  extraContext:
    defaultCertificate: {namespace: platen, name: default}
  fixtures:
    secrets:
      - metadata: {namespace: platen, name: default}
        data: {tls.crt: Z2FyYmFnZQ==, tls.key: ""}
  assertions:
    - {type: contains, target: events, pattern: 'UnusableSecret .* platen/default'}
    - {type: contains, target: 'cert:default.pem', pattern: 'BEGIN CERTIFICATE'}
    - {type: contains, target: 'crt-list:certificates.txt', pattern: '^\S+/default\.pem _default\.invalid\n'}
