order: 20
description: The HTTPS frontend, certificates by SNI, client certificates and TLS passthrough.
needs: [base]

spec:
  templatingSettings:
    extraContext:
      defaultCertificate: {namespace: "", name: "", seed: ""}
      tls: {minVersion: TLSv1.2}

  maps:
    sni.map: {ordered: false, template: '{{ render_glob "map-sni-*" }}'}
    client-ca.map: {ordered: false, template: '{{ render_glob "map-client-ca-*" }}'}
