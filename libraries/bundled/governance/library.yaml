order: 50
description: Rules that default, require and bound any field of a watched object.
needs: [base, ssl, ingress]

spec:
  templatingSettings:
    extraContext:
      governance: {rules: {}}
