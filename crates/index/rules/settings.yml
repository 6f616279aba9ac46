# Environment variables, configuration keys and the port that a service listens on.
rules:
  - { gives: env, read: '\w+', receiver: '^(process\.env|import\.meta\.env|os\.environ|environ|ENV|\$_ENV)( |$)', when: [process.env, import.meta.env, environ, ENV], name: $name }
  - { gives: env, call: 'get|fetch', receiver: '^(os\.environ|environ|ENV|Deno\.env)( |$)', when: [environ, ENV, Deno.env], name: '0', default: '1|default' }
  - { gives: env, call: '(?i)(must_?)?(get|lookup|require)_?env(ironmentVariable|_?var|_?or_?default|_?or)?|env(_?or(_?default)?)?', when: [etenv, etEnv, et_env, ookupEnv, 'env(', envOr, env_or, uireEnv], like: '^[A-Za-z_][\w:]*$', name: '0', default: '1|default' }
  - { gives: env, call: var, receiver: 'env$', languages: [rust], when: ['env::'], name: '0' }
  - { gives: env, text: '`[^`\n]*\benv(?:config)?:"(\w+)', languages: [go], when: ['env:"', 'envconfig:"'], name: $1 }
  - { gives: setting, read: '[A-Z][\w:]+', receiver: '(?i)(^|[._])config(uration)?( |$)', languages: [python, csharp], when: ['config[', 'onfiguration['], name: $name }
  - { gives: setting, call: 'get|getOrThrow|getProperty|getString|GetString|GetValue|GetRequiredValue|GetConnectionString', receiver: '(?i)config|viper|environment|settings', when: [onfig.get, onfigService.get, getProperty, GetString, GetValue, GetRequiredValue], name: '0', default: '1' }
  - { gives: setting, call: config, languages: [php, python], when: ['config('], name: '0', default: '1|default' }
  - { gives: port, call: 'listen|Listen|ListenAndServe', when: ['listen(', 'Listen'], name: 'port|0' }
  - { gives: port, call: 'run|Run|Start', receiver: '^(app|uvicorn|r|router|e)\b', languages: [python, go], when: ['.run(', '.Run(', '.Start(":'], name: 'port|0' }
  - { gives: section, annotation: 'ConfigurationProperties|ConfigMapping', when: [ConfigurationProperties, ConfigMapping], name: 'prefix|0' }
  - { gives: section, call: Configure, languages: [csharp], when: [GetSection], has: $type, name: GetSection.0, target: $type }
examples:
  - file: server.js
    code: |
      const { STOCK_URL = 'http://localhost:4000' } = process.env;
      const mode = settings.MODE;
      fetch(`${STOCK_URL}/levels`);
      app.listen(process.env.PORT || 3000);
    finds: ['env STOCK_URL', 'env PORT', 'port 3000', 'call GET http://localhost:4000/levels']
  - file: config.py
    code: |
      STOCK = os.environ.get("STOCK_HOST", "stock")
      name = row.get("NAME")
      requests.get(f"http://{STOCK}:80/levels")
    finds: ['env STOCK_HOST', 'call GET http://stock:80/levels']
