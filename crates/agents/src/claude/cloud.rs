//! Claude Code on Bedrock, Vertex AI or Foundry. The client is told to skip its own login, and the
//! gateway signs each request.

use serde_json::Value;

use super::profile::Profile;
use super::sigv4::{self, Keys};
use super::{Access, NAME};
use crate::json::{text, word};
use crate::process::strings;
use crate::renewal::printed;
use crate::service::{Headers, PLACEHOLDER, Service, Signer, Unsigned, address, bearer};
use crate::{Cause, Failure};

#[derive(Clone, Copy)]
pub enum Cloud {
    Bedrock,
    Vertex,
    Foundry,
}

/// What tells the client which models to ask for, and where. None is a secret.
const CARRIED: &[&str] = &["AWS_REGION", "CLOUD_ML_REGION", "ANTHROPIC_VERTEX_PROJECT_ID"];

impl Cloud {
    pub fn chosen(profile: &Profile) -> Option<Self> {
        let all = [Self::Bedrock, Self::Vertex, Self::Foundry];
        all.into_iter().find(|cloud| profile.is_on(cloud.variables()[0]))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Bedrock => "Amazon Bedrock",
            Self::Vertex => "Vertex AI",
            Self::Foundry => "Microsoft Foundry",
        }
    }

    /// Those that choose it, skip its login, and give its address.
    #[rustfmt::skip]
    fn variables(self) -> [&'static str; 3] {
        match self {
            Self::Bedrock => ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_SKIP_BEDROCK_AUTH", "ANTHROPIC_BEDROCK_BASE_URL"],
            Self::Vertex => ["CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_SKIP_VERTEX_AUTH", "ANTHROPIC_VERTEX_BASE_URL"],
            Self::Foundry => ["CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_SKIP_FOUNDRY_AUTH", "ANTHROPIC_FOUNDRY_BASE_URL"],
        }
    }

    fn remedy(self) -> &'static str {
        match self {
            Self::Bedrock => {
                "check AWS_BEARER_TOKEN_BEDROCK or your AWS keys, or run `aws sso login`"
            }
            Self::Vertex => "run `gcloud auth application-default login`",
            Self::Foundry => "check ANTHROPIC_FOUNDRY_API_KEY, or run `az login`",
        }
    }

    pub fn access(self, profile: &Profile) -> Result<Access, Failure> {
        let [switch, skip, variable] = self.variables();
        let var = |name| profile.own.var(name);
        let needed = |name| {
            let message = format!("{switch} is set, so {name} must be set too");
            var(name).ok_or_else(|| Failure::new(Cause::Setup, message))
        };
        let mut env = strings(CARRIED.iter().filter_map(|name| Some((*name, var(name)?))));
        env.extend(strings([(switch, "1"), (skip, "1")]));
        let base = match (self, var(variable)) {
            (_, Some(base)) => base.to_owned(),
            (Self::Bedrock, _) => {
                format!("https://bedrock-runtime.{}.amazonaws.com", region(profile))
            }
            (Self::Vertex, _) => match var("CLOUD_ML_REGION").unwrap_or("us-east5") {
                "global" => "https://aiplatform.googleapis.com/v1".to_owned(),
                area @ ("us" | "eu") => format!("https://aiplatform.{area}.rep.googleapis.com/v1"),
                region => format!("https://{region}-aiplatform.googleapis.com/v1"),
            },
            (Self::Foundry, _) => {
                let resource = needed("ANTHROPIC_FOUNDRY_RESOURCE")?;
                format!("https://{resource}.services.ai.azure.com/anthropic")
            }
        };
        match self {
            Self::Bedrock => env.extend(strings([("AWS_REGION", region(profile))])),
            Self::Vertex => _ = needed("ANTHROPIC_VERTEX_PROJECT_ID")?,
            Self::Foundry => env.extend(strings([("ANTHROPIC_FOUNDRY_API_KEY", PLACEHOLDER)])),
        }
        let owned = profile.clone();
        let signer: Signer = Box::new(move |unsigned| {
            let own = match owned.own.var("ANTHROPIC_AUTH_TOKEN") {
                // The user has a gateway of their own, which logs in to the cloud.
                token if owned.is_on(skip) => token.map(bearer).into_iter().collect(),
                _ => self.sign(&owned, unsigned)?,
            };
            Ok(owned.with_custom_headers(own))
        });
        let base = address(&base, variable)?;
        Ok(Access {
            variable,
            service: Service::new(NAME, &profile.own, base, self.remedy(), signer)?,
            env,
        })
    }

    fn sign(self, profile: &Profile, unsigned: &Unsigned) -> Result<Headers, Failure> {
        let var = |name| profile.own.var(name).map(str::to_owned);
        let ask = |command: &str| {
            let words: Vec<String> = command.split(' ').map(str::to_owned).collect();
            printed(&words, &profile.own.host, unsigned.again).map_err(|failure| {
                Failure::new(Cause::Login, format!("{failure}, or {}", self.remedy()))
            })
        };
        let token = match self {
            Self::Vertex => ask("gcloud auth application-default print-access-token")?,
            Self::Foundry => {
                match (var("ANTHROPIC_FOUNDRY_API_KEY"), var("ANTHROPIC_FOUNDRY_AUTH_TOKEN")) {
                    (_, Some(token)) => token,
                    (Some(key), _) => return Ok(vec![("x-api-key".into(), key)]),
                    _ => ask(
                        "az account get-access-token --resource https://cognitiveservices.azure.com \
                          --query accessToken --output tsv",
                    )?,
                }
            }
            Self::Bedrock if let Some(token) = var("AWS_BEARER_TOKEN_BEDROCK") => token,
            Self::Bedrock => {
                let keys = match (var("AWS_ACCESS_KEY_ID"), var("AWS_SECRET_ACCESS_KEY")) {
                    (Some(id), Some(secret)) => {
                        Keys { id, secret, session: var("AWS_SESSION_TOKEN") }
                    }
                    _ => exported(&ask("aws configure export-credentials")?),
                };
                let (url, body) = (unsigned.url, &unsigned.request.body);
                return Ok(sigv4::sign(&keys, region(profile), url, body, jiff::Timestamp::now()));
            }
        };
        Ok(vec![bearer(&token)])
    }
}

fn region(profile: &Profile) -> &str {
    profile.own.var("AWS_REGION").or(profile.own.var("AWS_DEFAULT_REGION")).unwrap_or("us-east-1")
}

fn exported(printed: &str) -> Keys {
    let keys: Value = serde_json::from_str(printed).unwrap_or_default();
    let [id, secret] = ["AccessKeyId", "SecretAccessKey"].map(|key| text(&keys[key]).to_owned());
    Keys { id, secret, session: word(&keys["SessionToken"]) }
}
